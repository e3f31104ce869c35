"""Losses that tie predictions to each other. Logits and probabilities are (B, C, H, W)."""

from collections.abc import Callable, Sequence
from itertools import permutations

import torch

from .losses import hard_labels

_SHARPENING = 10


def peer_loss(
    peers: Sequence[torch.Tensor], loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
) -> torch.Tensor:
    """Sum, over all ordered pairs of peers' logits, the loss of one against the other's hard labels."""
    labelled = [(logits, hard_labels(logits)) for logits in peers]
    return torch.stack([loss(pupil, labels) for (pupil, _), (_, labels) in permutations(labelled, 2)]).sum()


def pixel_entropy(predicted: torch.Tensor) -> torch.Tensor:
    """Return the (B, H, W) entropy, in nats."""
    return -(predicted * (predicted + 1e-6).log()).sum(1)


def sharpened(predicted: torch.Tensor) -> torch.Tensor:
    """Push each class's probability away from a half, at temperature 0.1, without renormalising."""
    return predicted**_SHARPENING / (predicted**_SHARPENING + (1 - predicted) ** _SHARPENING)


def spread_gate(peers: Sequence[torch.Tensor], threshold: float) -> tuple[torch.Tensor, torch.Tensor]:
    """Return 3D-ViT's shared (B, H, W) labels, and where any class passed. Elsewhere the label is 0.

    A class passes if (its probability - the lowest) / the highest is above the threshold.
    """
    predicted = torch.stack(list(peers)).detach()
    spread = (predicted - predicted.amin(2, keepdim=True)) / predicted.amax(2, keepdim=True)
    votes, labels = (spread * (spread > threshold)).sum(0).max(1)
    return labels, votes > 0
