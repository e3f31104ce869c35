"""Beta-FFT (Hu et al., CVPR 2025)."""

import torch
import torch.nn.functional as F

from ...ops.exchange import swap_low_frequencies
from ...ops.losses import (
    dice_and_entropy,
    probabilities,
)
from ...ops.schedules import gaussian_ramp
from ..method import Batch, Losses
from .two_students import Pair, TwoStudents

_BETA, _MIXUP_WEIGHT = 0.1, 0.5


class BetaFFT(TwoStudents):
    """The views trade their low frequencies, and the first student also trains on unpasted images."""

    def exchange(self, views: Pair, logits: Pair) -> torch.Tensor:
        return swap_low_frequencies(*views)

    def self_training(self, batch: Batch) -> Losses:
        yield from super().self_training(batch)
        for view in ("", "_strong"):
            yield {"supervised": dice_and_entropy(self.network(batch[f"image{view}"]), batch[f"label{view}"])}
            mixed, target = self.mixup(batch[f"unlabeled{view}"], _BETA)
            error = F.mse_loss(probabilities(self.network(mixed)), target)
            yield {"consistency": _MIXUP_WEIGHT * gaussian_ramp(batch["progress"]) * error}
