"""Switch (Qu et al., IEEE TNNLS 2026, arXiv 2603.18655)."""

from itertools import islice
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from ...errors import check_share
from ...networks.passes import JOINING_DEVICES, run_apart
from ...ops.contrast import dense_info_nce
from ...ops.losses import dice_and_entropy
from ...ops.mss import switch_patches
from ..method import Batch, Losses, Stage
from .blocks import Taught, check_pairs


class Switch(Taught):
    """Pre-training on mixed labelled images, then self-training on mixes with unlabelled ones.

    Handlers supply `pseudo_label`, the MSS mask `base`, and the FDS views `image_fds` and
    `unlabeled_fds`. Without the mask nothing is mixed; without the views there is no contrast or
    consistency. As in the authors' code, a region's weight follows its kind of label, not Eq. 7.

    Args:
        projector: Maps logits to the embeddings of the contrastive loss.
        pretraining_share: The share of all steps that goes to pre-training.
        pseudo_weight: The weight of pseudo-labelled regions, and of the patches in pre-training.
        contrast_weight: The weight of InfoNCE in Eq. 17.
        consistency_weight: The weight of the logits' mean squared difference in Eq. 17.
        temperature: The temperature of InfoNCE.
        **common: See `Method`.
    """

    required_handlers = ("ema", "pseudo_labels")
    is_replayable = True

    def __init__(
        self,
        *,
        projector: nn.Module,
        pretraining_share: float = 0.25,
        pseudo_weight: float = 0.5,
        contrast_weight: float = 0.1,
        consistency_weight: float = 0.1,
        temperature: float = 0.07,
        **common: Any,
    ) -> None:
        super().__init__(**common)
        check_share("pretraining_share", pretraining_share)
        self.projector = projector
        self.pseudo_weight = pseudo_weight
        self.contrast_weight = contrast_weight
        self.consistency_weight = consistency_weight
        self.temperature = temperature
        self.stages = (
            Stage(name="pre-training", share=pretraining_share, unlabeled=False),
            Stage(name="self-training", share=1 - pretraining_share, cost=5, from_best=True),
        )

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Compile the losses too, whose kernels would outnumber the network's."""
        super().compile(*args, **kwargs)
        self._one_direction = torch.compile(self._one_direction, *args, **kwargs)  # type: ignore[method-assign]

    def check_batch(self, labeled: int, unlabeled: int) -> None:
        check_pairs(self, labeled, unlabeled)

    def losses(self, batch: Batch) -> Losses:
        base = batch["base"] if "base" in batch else torch.ones_like(batch["label"][0], dtype=torch.bool)
        return self._self_training(batch, base) if "unlabeled" in batch else self._pretraining(batch, base)

    def _pretraining(self, batch: Batch, base: torch.Tensor) -> Losses:
        """Eq. 18."""
        (x1, x2), (y1, y2) = batch["image"].chunk(2), batch["label"].chunk(2)
        image, label = torch.where(base, x1, x2), torch.where(base, y1, y2)
        yield {"mss": self._mixed_loss(self.network(image), label, trusted=base)}

    def _self_training(self, batch: Batch, base: torch.Tensor) -> Losses:
        """Eq. 17. The two directions share no activations, so on a CPU each is a group of its own."""
        mixes = [switch_patches(batch["image"], batch["unlabeled"], base)]
        if "image_fds" in batch:
            mixes.append(switch_patches(batch["image_fds"], batch["unlabeled_fds"], base))
        labels, outlined = switch_patches(batch["label"], batch["pseudo_label"], base), (~base, base)
        for directions in [(0, 1)] if base.device.type in JOINING_DEVICES else [(0,), (1,)]:
            outputs = iter(run_apart(self.network, [mix[way] for way in directions for mix in mixes]))
            parts = [
                self._one_direction(labels[way], outlined[way], *islice(outputs, len(mixes)))
                for way in directions
            ]
            yield {name: torch.stack([part[name] for part in parts]).sum() / 2 for name in parts[0]}

    def _one_direction(
        self,
        label: torch.Tensor,
        outlined: torch.Tensor,
        logits: torch.Tensor,
        view_logits: torch.Tensor | None = None,
    ) -> dict[str, torch.Tensor]:
        losses = {"mss": self._mixed_loss(logits, label, trusted=outlined)}
        return losses if view_logits is None else losses | self._view_losses(logits, view_logits)

    def _mixed_loss(
        self, logits: torch.Tensor, label: torch.Tensor, *, trusted: torch.Tensor
    ) -> torch.Tensor:
        """Eq. 7 and 8."""
        full, reduced = dice_and_entropy(
            logits, label, torch.stack([trusted, ~trusted]), squared=False, epsilon=1e-10
        )
        return full + self.pseudo_weight * reduced

    def _view_losses(self, logits: torch.Tensor, view_logits: torch.Tensor) -> dict[str, torch.Tensor]:
        """Eq. 13, 14 and 16."""
        losses = {"consistency": self.consistency_weight * F.mse_loss(logits, view_logits)}
        if self.contrast_weight:
            query = self.projector(logits)
            with torch.no_grad():
                key = self.projector(view_logits)
            losses["contrast"] = self.contrast_weight * dense_info_nce(
                query, key, temperature=self.temperature
            )
        return losses
