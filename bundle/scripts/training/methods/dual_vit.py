"""3D-ViT: dual-contrastive, dual-consistency, dual-transformer (Wang and Ma, ICCV Workshops 2023)."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn

from ...ops.consistency import spread_gate
from ...ops.losses import (
    UNKNOWN,
    dice_and_entropy,
    probabilities,
)
from ...ops.schedules import gaussian_ramp
from ..method import Batch, Losses, Method
from .blocks import frozen_copy, whole_batch


class DualViT(Method):
    """Two networks share one pseudo-label from a weak view, and contrast their projected logits.

    The defaults follow the authors' code. The last six arguments give their paper's reading instead.

    Args:
        peer: The second network.
        projectors: One head for each network. The handler `ema` keeps an average of them.
        contrast: The loss of projected queries against keys.
        labeled_weight: The final weight of the contrast between the networks on outlined images.
        unlabeled_weight: The final weight of the contrast between the views of unlabelled ones.
        threshold: What the spread of a pixel's probabilities must pass.
        ignore_unsure: Leave out the pixels that fail it. By default that is so for two classes, where
            calling them background, as the code does, would wear lesions away.
        crossed: Contrast each network's weak view with the other's strong view, and not with its own.
        strong_learns: Send the gradient through the strong view and online head, and not the weak view.
        peer_learns: Let the labelled contrast train the second network too, which `dense_info_nce` cannot.
        train_projectors: Optimise the heads.
        ramp_twice: Ramp the unlabelled contrast by the square.
        **common: See `Method`.
    """

    required_handlers = ("ema", "ct_augment")
    is_replayable = True

    def __init__(
        self,
        *,
        peer: nn.Module,
        projectors: Sequence[nn.Module],
        contrast: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
        labeled_weight: float = 1.0,
        unlabeled_weight: float = 0.1,
        threshold: float = 0.95,
        ignore_unsure: bool | None = None,
        crossed: bool = True,
        strong_learns: bool = False,
        peer_learns: bool = False,
        train_projectors: bool = False,
        ramp_twice: bool = False,
        **common: Any,
    ) -> None:
        super().__init__(**common)
        self.peer, self.contrast = peer, contrast
        self.projectors = nn.ModuleList(projectors).requires_grad_(train_projectors)
        self.average_projectors = nn.ModuleList(map(frozen_copy, projectors))
        self.labeled_weight, self.unlabeled_weight = labeled_weight, unlabeled_weight
        self.threshold, self.ignore_unsure, self.ramp_twice = threshold, ignore_unsure, ramp_twice
        self.crossed, self.strong_learns, self.peer_learns = crossed, strong_learns, peer_learns

    def candidates(self) -> dict[str, nn.Module]:
        return {"network": self.network, "peer": self.peer}

    def losses(self, batch: Batch) -> Losses:
        networks, count, ramp = (
            (self.network, self.peer),
            len(batch["image"]),
            gaussian_ramp(batch["progress"]),
        )
        outlined, weak = zip(
            *(net(whole_batch(batch)).tensor_split([count]) for net in networks), strict=True
        )
        strong = [net(batch["unlabeled_strong"]) for net in networks]
        labels, passed = spread_gate(list(map(probabilities, weak)), self.threshold)
        if weak[0].shape[1] == 2 if self.ignore_unsure is None else self.ignore_unsure:
            labels = torch.where(passed, labels, UNKNOWN)
        losses = {"supervised": _both(outlined, batch["label"]), "pseudo": ramp * _both(strong, labels)}
        if self.labeled_weight:
            query, key = (head(logits) for head, logits in zip(self.projectors, outlined, strict=True))
            contrast = self.contrast(query, key if self.peer_learns else key.detach())
            losses["labeled_contrast"] = self.labeled_weight * ramp * contrast
        if self.unlabeled_weight:
            weight = self.unlabeled_weight * ramp ** (1 + self.ramp_twice)
            losses["unlabeled_contrast"] = weight * (
                self._across(0, weak, strong) + self._across(1, weak, strong)
            )
        yield losses

    def _across(self, own: int, weak: Sequence[torch.Tensor], strong: Sequence[torch.Tensor]) -> torch.Tensor:
        other = 1 - own if self.crossed else own
        views = self.average_projectors[own](weak[own]), self.projectors[other](strong[other])
        query, key = views[::-1] if self.strong_learns else views
        return self.contrast(query, key.detach())


def _both(peers: Sequence[torch.Tensor], labels: torch.Tensor) -> torch.Tensor:
    return 2 * torch.stack([dice_and_entropy(logits, labels) for logits in peers]).sum()
