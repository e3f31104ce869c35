"""Uncertainty-aware mean teacher (Yu et al., MICCAI 2019)."""

import math
from typing import Any

import torch

from ...ops.consistency import pixel_entropy
from ...ops.perturbations import (
    noisy,
)
from ..method import Batch, Losses
from .blocks import Ramped, Taught


class UncertaintyAwareMeanTeacher(Ramped, Taught):
    """The mean teacher, on only the pixels where several noisy passes of the teacher agree.

    Args:
        passes: How many passes judge the uncertainty.
        class_aware: Scale the limit by ln C and the loss by C. The authors keep ln 2 and 2 for any C.
        **common: See `Ramped`.
    """

    def __init__(self, *, passes: int = 8, class_aware: bool = False, **common: Any) -> None:
        super().__init__(**common)
        self.passes, self.class_aware = passes, class_aware

    def losses(self, batch: Batch) -> Losses:
        images = batch["unlabeled"]
        mean = torch.stack([self.taught(noisy(images)) for _ in range(self.passes)]).mean(0)
        classes = mean.shape[1] if self.class_aware else 2
        limit = (0.75 + 0.25 * torch.exp(-5 * (1 - batch["progress"]) ** 2)) * math.log(classes)
        certain, target = pixel_entropy(mean) < limit, self.taught(noisy(images))
        supervised, predicted = self.one_pass(batch, images)
        error = ((predicted - target).square().sum(1) * certain).sum() / (classes * certain.sum() + 1e-16)
        yield {"supervised": supervised, "consistency": self.weight(batch) * error}
