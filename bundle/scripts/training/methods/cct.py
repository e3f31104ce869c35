"""Cross-consistency training (Ouali et al., CVPR 2020)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from ...ops.losses import (
    dice_and_entropy,
    probabilities,
)
from ...ops.perturbations import (
    drop_at_random,
    drop_the_most_active,
    scale_at_random,
)
from ..method import Batch, Losses
from .blocks import Ramped, as_unet, whole_batch


class CrossConsistency(Ramped):
    """Three more decoders get perturbed encoder maps, and must agree with the main one. U-Net only."""

    def __init__(self, **common: Any) -> None:
        super().__init__(**common)
        self.perturbations = (scale_at_random, drop_at_random, drop_the_most_active)
        self.decoders = nn.ModuleList(as_unet(self).spare_decoder() for _ in self.perturbations)

    def losses(self, batch: Batch) -> Losses:
        unet, images, count = as_unet(self), whole_batch(batch), len(batch["image"])
        maps = unet.encode(images)
        outputs = [unet.decode(maps, images)]
        for decoder, perturb in zip(self.decoders, self.perturbations, strict=True):
            outputs.append(decoder(list(map(perturb, maps))))
        main, *others = (probabilities(logits[count:]) for logits in outputs)
        supervised = torch.stack([dice_and_entropy(logits[:count], batch["label"]) for logits in outputs])
        errors = torch.stack([F.mse_loss(other, main) for other in others])
        yield {"supervised": supervised.mean(), "consistency": self.weight(batch) * errors.mean()}
