"""SS-Net: smoothness and class separation (Wu et al., MICCAI 2022)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from ...networks.modes import evaluating, keeping_statistics
from ...ops.losses import (
    dice_loss,
    hard_labels,
    probabilities,
    soft_dice_loss,
)
from ..method import Batch, Losses
from .blocks import Ramped, as_unet, whole_batch

_WIDTH, _PROTOTYPES = 32, 32
_PROBE_NORM, _ATTACK_NORM = 10, 6


class SmoothAndSeparate(Ramped):
    """Predictions should survive the worst small change of the image, and each class's pixels cluster.

    It takes the U-Net only. Its shapes follow its predictions, so the host waits for the device.

    Args:
        num_classes: Background included.
        separation_weight: The separation loss's weight, beside the smoothness's 1.
        **common: See `Ramped`.
    """

    def __init__(self, *, num_classes: int, separation_weight: float = 0.1, **common: Any) -> None:
        super().__init__(**common)
        self.separation_weight = separation_weight
        self.projector = _mlp(as_unet(self).head.in_channels, _WIDTH, nn.ReLU(inplace=True))
        self.predictor = _mlp(_WIDTH, _WIDTH, nn.ReLU(inplace=True))
        self.scorers = nn.ModuleList(_mlp(_WIDTH, 1, nn.LeakyReLU(0.2)) for _ in range(1, num_classes))
        self.banks = nn.Buffer(torch.zeros(num_classes - 1, _PROTOTYPES, _WIDTH))  # Unused rows are zero.

    def losses(self, batch: Batch) -> Losses:
        unet, images, count = as_unet(self), whole_batch(batch), len(batch["image"])
        maps = unet.decoder(unet.encode(images))
        logits, pixels, weight = unet.head(maps), maps.movedim(1, -1), self.weight(batch)
        found, target = hard_labels(logits), probabilities(logits.detach())
        self.remember(pixels[:count], batch["label"] * (found[:count] == batch["label"]))
        apart = self.separation(pixels[:count], batch["label"]) + self.separation(
            pixels[count:], found[count:]
        )
        yield {
            "supervised": dice_loss(logits[:count], batch["label"]),
            "separation": weight * self.separation_weight * apart,
        }
        with keeping_statistics(unet):
            attacked = unet(images + self.worst_change(images, target))
        yield {"smoothness": weight * soft_dice_loss(probabilities(attacked), target)}

    def worst_change(self, images: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        """Return the change of L2 norm 6 per image that moves the prediction most, by one gradient step."""
        probe = (_PROBE_NORM * _unit(torch.rand_like(images) - 0.5)).requires_grad_()
        (slope,) = torch.autograd.grad(
            soft_dice_loss(probabilities(self.network(images + probe)), target), probe
        )
        return _ATTACK_NORM * _unit(slope)

    @torch.no_grad()
    def remember(self, pixels: torch.Tensor, classes: torch.Tensor) -> None:
        """Refill each class's bank if it has pixels here: with the lowest scores, as the authors do."""
        with evaluating(self.projector), evaluating(self.scorers):
            for number, (bank, scorer) in enumerate(zip(self.banks, self.scorers, strict=True), 1):
                if len(own := pixels[classes == number]):
                    projected = self.projector(own)
                    kept = projected[
                        scorer(projected)[:, 0].topk(min(len(own), _PROTOTYPES), largest=False).indices
                    ]
                    bank.zero_()[: len(kept)] = F.normalize(kept)

    def separation(self, pixels: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
        """Return the weighted mean cosine distance of (B, H, W, 16) pixels from their classes' prototypes."""
        embedded = self.predictor(self.projector(pixels.flatten(0, 2)))
        # Fused SGD fails if a parameter's first gradient comes later than the others'.
        total = 0 * torch.stack([embedded[0, 0].float(), *(p.sum() for p in self.scorers.parameters())]).sum()
        for number, (bank, scorer) in enumerate(zip(self.banks, self.scorers, strict=True), 1):
            own, prototypes = embedded[classes.flatten() == number], bank[bank.any(1)]
            if len(own) > 1 and len(prototypes) > 1:
                attention = scorer(own.detach())[:, 0].float().sigmoid()
                distances = 1 - (F.normalize(own.float()) * prototypes.mean(0)).sum(1)
                total = total + (attention * distances).sum() / attention.sum()
        return total / (1 + len(self.banks))


def _mlp(inputs: int, outputs: int, activation: nn.Module) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, _WIDTH), nn.BatchNorm1d(_WIDTH), activation, nn.Linear(_WIDTH, outputs)
    )


def _unit(changes: torch.Tensor) -> torch.Tensor:
    return F.normalize(changes.flatten(1), eps=1e-30).view_as(changes)
