"""FixMatch (Sohn et al., NeurIPS 2020), as UniMatch V2's baseline has it."""

import torch

from ...networks.modes import keeping_statistics
from ...ops.losses import (
    cross_entropy,
    dice_and_entropy,
)
from ..method import Batch, Losses
from .blocks import Taught


class FixMatch(Taught):
    """A strong view of each unlabelled image learns the teacher's confident labels of the weak view.

    Handlers make `unlabeled` the strong view, and `pseudo_label` its labels, `UNKNOWN` where unconfident.
    Those pixels cost nothing, but count in the mean. The strong views stay out of batch norm's running
    statistics, by which the teacher and the final model see plain images.
    """

    required_handlers = ("ema", "pseudo_labels", "strong_view")

    def losses(self, batch: Batch) -> Losses:
        yield {"supervised": dice_and_entropy(self.network(batch["image"]), batch["label"]) / 2}
        with keeping_statistics(self.network):
            logits = self.strong_logits(batch["unlabeled"])
        yield {"pseudo": cross_entropy(logits, batch["pseudo_label"]) / 2}

    def strong_logits(self, images: torch.Tensor) -> torch.Tensor:
        """Segment the strong views."""
        return self.network(images)
