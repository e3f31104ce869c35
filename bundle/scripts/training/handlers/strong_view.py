"""Makes the unlabelled images harder once the teacher has labelled them."""

import torch

from ...transforms.policies import Augmentation
from ..events import StepEvents
from ..trainer import MethodTrainer


class StrongViewHandler:
    """Augments `unlabeled` and `pseudo_label` together, after the teacher has had a clear view.

    List it after the handler that makes the pseudo-labels.

    Args:
        augmentation: The change between the teacher's view and the student's.
        copies: How many views to draw. They follow each other in the batch.
    """

    def __init__(self, *, augmentation: Augmentation, copies: int = 1) -> None:
        self.augmentation, self.copies = augmentation, copies

    def attach(self, engine: MethodTrainer) -> None:
        engine.add_event_handler(StepEvents.BATCH_READY, self)

    def __call__(self, engine: MethodTrainer) -> None:
        batch = engine.state.batch
        if "pseudo_label" in batch:
            views = {"image": batch["unlabeled"], "label": batch["pseudo_label"]}
            rng = engine.rng("strong view")
            copies = [self.augmentation(views, rng) for _ in range(self.copies)]
            batch["unlabeled"], batch["pseudo_label"] = (
                torch.cat([copy[name] for copy in copies]) for name in views
            )
