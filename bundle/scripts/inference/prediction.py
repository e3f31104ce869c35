"""What a model says of one frame."""

from dataclasses import dataclass

import numpy as np
import torch

_EDGE_SHARE = 0.02  # A little more than the margin that the scan-area crop leaves.


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """A mask, with what the review flags are judged from.

    Attributes:
        mask: (H, W) uint8 class numbers, on the source's grid.
        confidence: From 0 to 1; see `confidence_of`.
        features: The image as the network sees it; empty if the network gives none.
        scan_area: The rows and columns that the network was shown.
    """

    mask: np.ndarray
    confidence: float
    features: np.ndarray
    scan_area: tuple[slice, slice] = (slice(None), slice(None))

    @property
    def touches_edge(self) -> bool:
        """Whether a lesion reaches the rim of the scan area, so that part of it may be out of view."""
        shown, rim = self.mask[self.scan_area], 1 + int(_EDGE_SHARE * max(self.mask.shape))
        return bool(np.count_nonzero(shown) > np.count_nonzero(shown[rim:-rim, rim:-rim]))


def confidence_of(logits: torch.Tensor) -> torch.Tensor:
    """Return the Dice that each of (B, C, H, W) predictions would expect if its probabilities were true.

    Where nothing is marked, it is the lowest probability of background.
    """
    chances = logits.float().softmax(1).flatten(2)
    best, classes = chances.max(1)
    marked = classes > 0
    dice = 2 * (best * marked).sum(1) / (marked.sum(1) + chances[:, 1:].sum((1, 2)))
    return torch.where(marked.any(1), dice, chances[:, 0].amin(1))
