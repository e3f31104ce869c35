"""FixMatch (Sohn et al., NeurIPS 2020), as UniMatch V2's baseline has it."""

import torch

from ..engine.method import Batch, Losses
from ..ops.losses import (
    cross_entropy,
    dice_and_entropy,
)
from .blocks import Taught


class FixMatch(Taught):
    """A strong view of each unlabelled image learns the teacher's confident labels of the weak view.

    Handlers make `unlabeled` the strong view, and `pseudo_label` its labels, `UNKNOWN` where unconfident.
    Those pixels cost nothing, but count in the mean.
    """

    required_handlers = ("ema", "pseudo_labels", "strong_view")

    def losses(self, batch: Batch) -> Losses:
        yield {"supervised": dice_and_entropy(self.network(batch["image"]), batch["label"]) / 2}
        yield {"pseudo": cross_entropy(self.strong_logits(batch["unlabeled"]), batch["pseudo_label"]) / 2}

    def strong_logits(self, images: torch.Tensor) -> torch.Tensor:
        """Segment the strong views."""
        return self.network(images)
