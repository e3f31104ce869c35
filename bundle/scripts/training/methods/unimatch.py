"""UniMatch V2 (Yang, Zhao and Zhao, TPAMI 2025)."""

from typing import Any

import torch

from ...errors import UserError
from ...ops.perturbations import (
    complementary_dropout,
)
from .fixmatch import FixMatch


class UniMatch(FixMatch):
    """FixMatch with two strong views, one after the other in the batch, that see opposite channels."""

    def __init__(self, **common: Any) -> None:
        super().__init__(**common)
        if not hasattr(self.network, "encode"):
            raise UserError(
                "UniMatch drops the encoder's channels, so it needs a network of --network's list."
            )

    def strong_logits(self, images: torch.Tensor) -> torch.Tensor:
        network: Any = self.network
        return network.decode(complementary_dropout(network.encode(images)), images)
