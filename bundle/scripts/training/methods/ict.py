"""Interpolation consistency training (Verma et al., IJCAI 2019)."""

from typing import Any

import torch.nn.functional as F

from ..method import Batch, Losses
from .blocks import Ramped, Taught, check_even


class InterpolationConsistency(Ramped, Taught):
    """A blend of two unlabelled images should get the same blend of the teacher's probabilities.

    Args:
        beta: Both parameters of the Beta distribution of the blend.
        **common: See `Ramped`.
    """

    def __init__(self, *, beta: float = 0.2, **common: Any) -> None:
        super().__init__(**common)
        self.beta = beta

    def check_batch(self, labeled: int, unlabeled: int) -> None:
        check_even(self, unlabeled)

    def losses(self, batch: Batch) -> Losses:
        mixed, target = self.mixup(batch["unlabeled"], self.beta)
        supervised, predicted = self.one_pass(batch, mixed)
        yield {"supervised": supervised, "consistency": self.weight(batch) * F.mse_loss(predicted, target)}
