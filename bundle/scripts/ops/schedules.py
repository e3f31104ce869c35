"""Factors that follow the share of a stage that is done, from 0 to 1."""

import math

import torch

_RAMP_STAIRS = 200


def constant(progress: float) -> float:
    """Leave the learning rate as it is."""
    return 1.0


def cosine_decay(progress: float) -> float:
    """Fall from 1 to 0 along half a cosine."""
    return (1 + math.cos(math.pi * progress)) / 2


def warm_cosine(progress: float, *, warm_up: float = 0.03) -> float:
    """Rise from a tenth to 1 over the first share `warm_up`, under a cosine decay."""
    return min(0.1 + 0.9 * progress / warm_up, cosine_decay(progress))


def polynomial_decay(progress: float, *, power: float = 0.9) -> float:
    """Fall from 1 to 0 almost linearly."""
    return math.pow(1 - progress, power)


def gaussian_ramp(progress: torch.Tensor) -> torch.Tensor:
    """Raise the weight of an unsupervised loss from exp(-5) to 1, in 200 stairs."""
    stair = torch.floor(progress * _RAMP_STAIRS) / _RAMP_STAIRS
    return torch.exp(-5 * (1 - stair) ** 2)
