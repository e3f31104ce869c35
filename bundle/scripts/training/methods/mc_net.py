"""Mutual consistency (Wu et al., MICCAI 2021; MC-Net+ in Medical Image Analysis 81, 2022)."""

from itertools import permutations
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from ...ops.consistency import sharpened
from ...ops.losses import (
    dice_loss,
    probabilities,
)
from ..method import Batch, Losses
from .blocks import Ramped, as_unet, whole_batch

_UPSAMPLINGS = ("transposed", "nearest", "bicubic")


class MutualConsistency(Ramped):
    """Decoders that upsample in different ways follow each other's sharpened probabilities. U-Net only.

    Args:
        decoders: How many in all: 2 for MC-Net, 3 for MC-Net+, 4 in the Switch paper.
        **common: See `Ramped`.
    """

    def __init__(self, *, decoders: int = 2, **common: Any) -> None:
        super().__init__(**common)
        if not 2 <= decoders <= 1 + len(_UPSAMPLINGS):
            raise ValueError(f"decoders must be 2, 3 or 4, not {decoders}")
        self.decoders = nn.ModuleList(map(as_unet(self).spare_decoder, _UPSAMPLINGS[: decoders - 1]))

    def losses(self, batch: Batch) -> Losses:
        unet, images, count = as_unet(self), whole_batch(batch), len(batch["image"])
        maps = unet.encode(images)
        outputs = [unet.decode(maps, images), *(decoder(maps) for decoder in self.decoders)]
        pairs = permutations(
            [(predicted, sharpened(predicted)) for predicted in map(probabilities, outputs)], 2
        )
        errors = torch.stack([F.mse_loss(own, target) for (own, _), (_, target) in pairs])
        supervised = torch.stack([dice_loss(logits[:count], batch["label"]) / 2 for logits in outputs])
        yield {"supervised": supervised.sum(), "consistency": self.weight(batch) * errors.sum()}
