"""BCP with two students on two views, which ABD and beta-FFT both extend."""

from typing import Any

import torch
from torch import nn

from ...ops.consistency import peer_loss
from ...ops.losses import (
    dice_loss,
)
from ..method import Batch, Losses
from .bcp import CopyPaste

Pair = tuple[torch.Tensor, torch.Tensor]


class TwoStudents(CopyPaste):
    """The first student learns from the weak view, the second from the strong one, and both from each other.

    Handlers supply each tensor of the batch again, with `_strong` after its name.

    Args:
        peer: The second student, of the first one's architecture.
        **common: See `CopyPaste`.
    """

    required_handlers = (*CopyPaste.required_handlers, "start_alike", "second_view", "strong_pseudo_labels")
    self_training_cost = 13

    def __init__(self, *, peer: nn.Module, **common: Any) -> None:
        super().__init__(**common)
        self.peer = peer

    def candidates(self) -> dict[str, nn.Module]:
        return {"network": self.network, "peer": self.peer}

    def self_training(self, batch: Batch) -> Losses:
        weak, strong = self.copy_paste(self.network, batch), self.copy_paste(self.peer, batch, "_strong")
        losses, views, logits = zip(weak, strong, strict=True)
        yield {"copy_paste": losses[0] + losses[1], "peer": peer_loss(logits, dice_loss)}
        exchanged = self.exchange(views, logits)
        yield {"exchange": peer_loss([self.network(exchanged), self.peer(exchanged)], dice_loss)}

    def exchange(self, views: Pair, logits: Pair) -> torch.Tensor:
        """Make the images on which both students must agree, from the two mixed views and their logits."""
        raise NotImplementedError
