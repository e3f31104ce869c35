"""Makes the unlabelled images harder once the teacher has labelled them."""

from ..data.batches import Augmentation
from ..engine.events import StepEvents
from ..engine.trainer import MethodTrainer


class StrongViewHandler:
    """Augments `unlabeled` and `pseudo_label` together, after the teacher has had a clear view.

    List it after the handler that makes the pseudo-labels.

    Args:
        augmentation: The change between the teacher's view and the student's.
    """

    def __init__(self, *, augmentation: Augmentation) -> None:
        self.augmentation = augmentation

    def attach(self, engine: MethodTrainer) -> None:
        engine.add_event_handler(StepEvents.BATCH_READY, self)

    def __call__(self, engine: MethodTrainer) -> None:
        batch = engine.state.batch
        if "pseudo_label" in batch:
            views = {"image": batch["unlabeled"], "label": batch["pseudo_label"]}
            views = self.augmentation(views, engine.rng("strong view"))
            batch["unlabeled"], batch["pseudo_label"] = views["image"], views["label"]
