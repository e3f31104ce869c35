"""Has the teacher label the unlabelled images of each step."""

import torch

from ..engine.events import StepEvents
from ..engine.trainer import MethodTrainer
from ..ops.losses import hard_labels
from ..ops.regions import keep_largest_regions


class PseudoLabelHandler:
    """Adds `pseudo_label`, the (B, H, W) classes that the method's `teacher` gives (Switch, Eq. 5 and 6).

    Args:
        largest_region: Keep only the largest region of each class.
        parts: Label the batch in this many parts. The teacher is in train mode, so each part has
            batch statistics of its own.
    """

    def __init__(self, *, largest_region: bool = True, parts: int = 2) -> None:
        self.largest_region = largest_region
        self.parts = parts

    def attach(self, engine: MethodTrainer) -> None:
        engine.add_event_handler(StepEvents.BATCH_READY, self)

    @torch.no_grad()
    def __call__(self, engine: MethodTrainer) -> None:
        batch, teacher = engine.state.batch, engine.method.get_submodule("teacher")
        if "unlabeled" in batch:
            with engine.autocast():
                logits = torch.cat([teacher(part) for part in batch["unlabeled"].chunk(self.parts)])
            labels = hard_labels(logits)
            batch["pseudo_label"] = (
                keep_largest_regions(labels, logits.shape[1]) if self.largest_region else labels
            )
