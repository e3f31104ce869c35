"""Peers that teach each other: CPS (Chen et al., CVPR 2021), cross teaching, CESSViT and TVL."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from ...ops.consistency import peer_loss
from ...ops.losses import (
    cross_entropy,
    dice_and_entropy,
)
from ..method import Batch, Losses
from .blocks import Ramped, whole_batch


class CrossPseudoSupervision(Ramped):
    """Each peer learns from the outlines, and from the others' hard labels on unlabelled images.

    Args:
        peer: The second network, initialised apart from the first.
        third: A further one, as in TVL.
        peer_loss: Scores a peer's logits against another's labels: `cross_entropy` or `dice_loss`.
        **common: See `Ramped`.
    """

    def __init__(
        self,
        *,
        peer: nn.Module,
        third: nn.Module | None = None,
        peer_loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor] = cross_entropy,
        **common: Any,
    ) -> None:
        super().__init__(**common)
        self.peer, self.third, self.peer_loss = peer, third, peer_loss

    def candidates(self) -> dict[str, nn.Module]:
        return {"network": self.network, "peer": self.peer} | (
            {} if self.third is None else {"third": self.third}
        )

    def losses(self, batch: Batch) -> Losses:
        images, count = whole_batch(batch), len(batch["image"])
        peers = [network(images) for network in self.candidates().values()]
        supervised = torch.stack([dice_and_entropy(logits[:count], batch["label"]) for logits in peers]).sum()
        taught = peer_loss([logits[count:] for logits in peers], self.peer_loss)
        yield {"supervised": supervised, "peer": self.weight(batch) * taught}
