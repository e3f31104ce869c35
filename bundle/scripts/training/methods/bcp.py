"""Bidirectional copy-paste (Bai et al., CVPR 2023)."""

from typing import Any

import torch
from torch import nn

from ...errors import check_share
from ...ops.losses import (
    dice_and_entropy,
)
from ...ops.mss import switch_patches
from ..method import Batch, Losses, Stage
from .blocks import Taught, check_pairs


class CopyPaste(Taught):
    """Pre-training on pairs of outlined images, then a box traded between them and unlabelled ones.

    Handlers supply `pseudo_label`, and the mask `base`, which is False inside the box.

    Args:
        pretraining_share: The share of all steps that goes to pre-training.
        pseudo_weight: The weight of pseudo-labelled regions.
        **common: See `Method`.
    """

    required_handlers: tuple[str, ...] = ("ema", "pseudo_labels", "box")
    self_training_cost = 2.5

    def __init__(self, *, pretraining_share: float = 0.25, pseudo_weight: float = 0.5, **common: Any) -> None:
        super().__init__(**common)
        check_share("pretraining_share", pretraining_share)
        self.pseudo_weight = pseudo_weight
        self.stages = (
            Stage(name="pre-training", share=pretraining_share, unlabeled=False),
            Stage(
                name="self-training",
                share=1 - pretraining_share,
                cost=self.self_training_cost,
                from_best=True,
            ),
        )

    def check_batch(self, labeled: int, unlabeled: int) -> None:
        check_pairs(self, labeled, unlabeled)

    def losses(self, batch: Batch) -> Losses:
        if "unlabeled" in batch:
            yield from self.self_training(batch)
        else:
            (x1, x2), (y1, y2) = batch["image"].chunk(2), batch["label"].chunk(2)
            image, label = torch.where(batch["base"], x1, x2), torch.where(batch["base"], y1, y2)
            yield {"copy_paste": _by_region(self.network(image), label, batch["base"]).sum()}

    def self_training(self, batch: Batch) -> Losses:
        """Compute the losses of a step that has unlabelled images."""
        yield {"copy_paste": self.copy_paste(self.network, batch)[0]}

    def copy_paste(self, network: nn.Module, batch: Batch, view: str = "") -> tuple[torch.Tensor, ...]:
        """Return the loss of both directions, their images and their logits. `view` ends the batch's keys."""
        base, logits, losses = batch["base"], [], []
        images = switch_patches(batch[f"image{view}"], batch[f"unlabeled{view}"], base)
        labels = switch_patches(batch[f"label{view}"], batch[f"pseudo_label{view}"], base)
        for image, label, outlined in zip(images, labels, (~base, base), strict=True):
            logits.append(network(image))
            true, pseudo = _by_region(logits[-1], label, outlined)
            losses.append(true + self.pseudo_weight * pseudo)
        return losses[0] + losses[1], torch.cat(images), torch.cat(logits)


def _by_region(logits: torch.Tensor, label: torch.Tensor, region: torch.Tensor) -> torch.Tensor:
    return dice_and_entropy(logits, label, torch.stack([region, ~region]), epsilon=1e-10)
