"""Cross pseudo supervision (Chen et al., CVPR 2021)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from ..engine.method import Batch, Losses, Method
from ..ops.losses import dice_and_entropy, hard_labels
from ..ops.schedules import gaussian_ramp


class CrossPseudoSupervision(Method):
    """Two peers learn from the outlines, and from each other's hard labels on unlabelled images.

    Args:
        peer: The second network, initialised apart from the first.
        peer_weight: The final weight of the ramped peer loss.
        **common: See `Method`.
    """

    def __init__(self, *, peer: nn.Module, peer_weight: float = 0.1, **common: Any) -> None:
        super().__init__(**common)
        self.peer = peer
        self.peer_weight = peer_weight

    def candidates(self) -> dict[str, nn.Module]:
        return {"network": self.network, "peer": self.peer}

    def losses(self, batch: Batch) -> Losses:
        images, count = torch.cat([batch["image"], batch["unlabeled"]]), len(batch["image"])
        first, second = self.network(images), self.peer(images)
        supervised = [dice_and_entropy(logits[:count], batch["label"]) for logits in (first, second)]
        taught = [
            F.cross_entropy(pupil[count:].contiguous(), hard_labels(tutor[count:]))
            for pupil, tutor in ((first, second), (second, first))
        ]
        weight = self.peer_weight * gaussian_ramp(batch["progress"])
        yield {"supervised": supervised[0] + supervised[1], "peer": weight * (taught[0] + taught[1])}
