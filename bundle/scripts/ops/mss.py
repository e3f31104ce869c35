"""Multiscale switch (Qu et al. 2026, Eq. 2-4)."""

from collections.abc import Sequence

import numpy as np
import torch


def draw_base_mask(shape: Sequence[int], sides: Sequence[float], rng: np.random.Generator) -> np.ndarray:
    """Draw the (H, W) mask that is False inside the patches and True on the base image.

    Args:
        shape: Rows and columns.
        sides: One entry per patch: its side as a share of the image's. Patches may overlap.
        rng: Places the patches uniformly.
    """
    base = np.ones(shape, dtype=bool)
    for side in sides:
        height, width = (max(1, int(side * length)) for length in shape)
        top, left = rng.integers([max(1, shape[0] - height), max(1, shape[1] - width)])
        base[top : top + height, left : left + width] = False
    return base


def switch_patches(
    labeled: torch.Tensor, unlabeled: torch.Tensor, base: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Mix two even batches of images or labels in both directions (Eq. 4).

    As in the authors' code, the patches are pasted onto the base; the paper's mask is the inverse.

    Returns:
        Labelled patches on an unlabelled base, from the first halves; then the reverse, from the second.
    """
    (x1, x2), (u1, u2) = labeled.chunk(2), unlabeled.chunk(2)
    return torch.where(base, u1, x1), torch.where(base, x2, u2)
