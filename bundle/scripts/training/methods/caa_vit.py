"""CAAViT (Wang et al., BMVC 2022): ICT and DAN together."""

from typing import Any

import torch
import torch.nn.functional as F

from ...ops.losses import (
    cross_entropy,
    dice_loss,
    probabilities,
)
from ..method import Batch, Losses
from .dan import DeepAdversarialNetwork
from .ict import InterpolationConsistency


class AdversarialInterpolation(DeepAdversarialNetwork, InterpolationConsistency):
    """The blends should match the teacher, and pass for labelled images.

    The discriminator sees each blend with its own prediction; the authors' code pairs them otherwise.

    Args:
        adversarial_weight: The adversarial loss's weight, beside the consistency's 1.
        **common: See the two parents.
    """

    def __init__(self, *, adversarial_weight: float = 0.5, **common: Any) -> None:
        super().__init__(**common)
        self.adversarial_weight = adversarial_weight

    def losses(self, batch: Batch) -> Losses:
        mixed, target = self.mixup(batch["unlabeled"], self.beta)
        outlined, blended = self.network(torch.cat([batch["image"], mixed])).split(
            [len(batch["image"]), len(mixed)]
        )
        predicted, weight = probabilities(blended), self.weight(batch)
        yield {
            "supervised": 1.5
            * (2 * dice_loss(outlined, batch["label"]) + cross_entropy(outlined, batch["label"])),
            "consistency": weight * F.mse_loss(predicted, target),
            "adversarial": weight * self.adversarial_weight * self.giveaway(predicted, mixed),
        }
