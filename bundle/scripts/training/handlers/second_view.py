"""Makes a harder view of every image, for a second student."""

from ...transforms.policies import Augmentation
from ..events import StepEvents
from ..trainer import MethodTrainer


class SecondViewHandler:
    """Adds `image_strong`, `label_strong` and `unlabeled_strong` to every batch that has unlabelled images.

    Args:
        augmentation: The change from the first view. It must move no pixel, so that the views stay aligned.
    """

    def __init__(self, *, augmentation: Augmentation) -> None:
        self.augmentation = augmentation

    def attach(self, engine: MethodTrainer) -> None:
        engine.add_event_handler(StepEvents.BATCH_READY, self)

    def __call__(self, engine: MethodTrainer) -> None:
        batch, rng = engine.state.batch, engine.rng("second view")
        if "unlabeled" in batch:
            outlined = self.augmentation({"image": batch["image"], "label": batch["label"]}, rng)
            batch["image_strong"], batch["label_strong"] = outlined["image"], outlined["label"]
            batch["unlabeled_strong"] = self.augmentation({"image": batch["unlabeled"]}, rng)["image"]
