"""The direct entropy minimisation of ADVENT (Vu et al., CVPR 2019), without its adversary."""

import math

from ...ops.consistency import pixel_entropy
from ...ops.losses import (
    dice_and_entropy,
    probabilities,
)
from ..method import Batch, Losses
from .blocks import Ramped, whole_batch


class EntropyMinimisation(Ramped):
    """Every prediction is pushed towards certainty."""

    def losses(self, batch: Batch) -> Losses:
        logits = self.network(whole_batch(batch))
        entropy = pixel_entropy(probabilities(logits)).mean() / math.log(logits.shape[1])
        supervised = dice_and_entropy(logits[: len(batch["image"])], batch["label"])
        yield {"supervised": supervised, "entropy": self.weight(batch) * entropy}
