"""What a model says of one frame."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from skimage.morphology import convex_hull_image

_SIDE_PX = 56
_BLACK_SHARE = 0.006


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """A mask, with what the review flags are judged from.

    Attributes:
        mask: (H, W) uint8 class numbers, on the source's grid.
        confidence: From 0 to 1; see `confidence_of`.
        features: The image as the network sees it; empty if the network gives none.
        touches_edge: Whether a lesion reaches the edge of the scan, so that part of it may be out of view.
    """

    mask: np.ndarray
    confidence: float
    features: np.ndarray
    touches_edge: bool = False


def confidence_of(logits: torch.Tensor) -> torch.Tensor:
    """Return the Dice that each of (B, C, H, W) predictions would expect if its probabilities were true.

    Where nothing is marked, it is the lowest probability of background.
    """
    chances = logits.float().softmax(1).flatten(2)
    best, classes = chances.max(1)
    marked = classes > 0
    dice = 2 * (best * marked).sum(1) / (marked.sum(1) + chances[:, 1:].sum((1, 2)))
    return torch.where(marked.any(1), dice, chances[:, 0].amin(1))


def touches_edge(image: torch.Tensor, logits: torch.Tensor) -> bool:
    """Say whether (C, H, W) logits mark anything at the rim of their image's scan: a rectangle, or a fan.

    The scan is the convex hull of what is neither black nor thin, so a dark lesion lies inside it.
    """
    brightness = F.adaptive_avg_pool2d(image[:1].float().cpu(), _SIDE_PX)[0].numpy()
    marked = F.adaptive_max_pool2d(logits.max(0, keepdim=True).indices.float().cpu(), _SIDE_PX)[0].numpy() > 0
    lit = ndimage.binary_opening(
        brightness > brightness.min() + _BLACK_SHARE * np.ptp(brightness), iterations=2
    )
    marked &= ~ndimage.binary_erosion(lit)  # What is left is often nothing, which spares the hull.
    return bool(
        lit.any() and marked.any() and (marked & ~ndimage.binary_erosion(convex_hull_image(lit))).any()
    )
