"""Flags for the results that need a second look."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from skimage.morphology import convex_hull_image

FLAGS = {
    "unsure": "The model is unsure",
    "unfamiliar": "The image is unlike the training images",
    "edge": "A lesion touches the edge of the scan",
}
_MIN_IMAGES = 20
_UNSURE_SHARE, _LIMITS = 0.15, (0.7, 0.95)
_FAMILIAR_SHARE, _PARTS = 0.99, 5
_SIDE_PX, _BLACK_SHARE = 56, 0.006


@dataclass(frozen=True, kw_only=True)
class Reviewer:
    """What a model stores to judge its own results: means and spreads over many images, and two limits.

    Attributes:
        min_confidence: Below this, a result is `unsure`.
        mean: Each feature's mean over the training images; empty if there were too few to tell.
        spread: Each feature's standard deviation.
        max_distance: Above this mean squared z-score, an image is `unfamiliar`.
    """

    min_confidence: float = 0.9
    mean: list[float] = field(default_factory=list)
    spread: list[float] = field(default_factory=list)
    max_distance: float = 0.0

    @classmethod
    def fit(cls, features: np.ndarray, confidences: Sequence[float]) -> "Reviewer":
        """Learn from (N, channels) features, and from the confidence on images with unseen outlines."""
        limit = cls.min_confidence
        if len(confidences) >= _MIN_IMAGES:
            limit = float(np.quantile(confidences, _UNSURE_SHARE).clip(*_LIMITS))
        if len(features) < _MIN_IMAGES or not features.any():
            return cls(min_confidence=limit)
        # Each part is measured against the others, as a new image will be against all.
        distances = [
            _distance(features[part], *_moments(np.delete(features, part, axis=0)))
            for part in np.array_split(np.arange(len(features)), _PARTS)
        ]
        mean, spread = _moments(features)
        return cls(
            min_confidence=limit,
            mean=mean.tolist(),
            spread=spread.tolist(),
            max_distance=float(np.quantile(np.concatenate(distances), _FAMILIAR_SHARE)),
        )

    def flags(self, *, confidence: float, features: np.ndarray, at_edge: bool) -> list[str]:
        """Return the names, among `FLAGS`, that apply to a frame."""
        can_compare = len(self.mean) == len(features) > 0
        if self.mean and not can_compare:
            warnings.warn("The network gives no `features`, so `unfamiliar` is not judged.", stacklevel=1)
        is_unfamiliar = can_compare and _distance(features, self.mean, self.spread) > self.max_distance
        raised = confidence < self.min_confidence, is_unfamiliar, at_edge
        return [name for name, is_raised in zip(FLAGS, raised, strict=True) if is_raised]


def _moments(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    spread = features.std(0)
    return features.mean(0), np.maximum(spread, 0.1 * spread.mean() + 1e-9)  # A dead channel has none.


def _distance(
    features: np.ndarray, mean: np.ndarray | list[float], spread: np.ndarray | list[float]
) -> np.ndarray:
    return np.square((features - mean) / spread).mean(-1)


def confidence_of(logits: torch.Tensor) -> torch.Tensor:
    """Return the Dice that each of (B, C, H, W) predictions would expect if its probabilities were true.

    Where nothing is marked, it is the lowest probability of background.
    """
    probabilities = logits.float().softmax(1).flatten(2)
    best = probabilities.amax(1)
    marked = best > probabilities[:, 0]
    dice = 2 * (best * marked).sum(1) / (marked.sum(1) + probabilities[:, 1:].sum((1, 2)))
    return torch.where(marked.any(1), dice, probabilities[:, 0].amin(1))


def touches_edge(image: torch.Tensor, logits: torch.Tensor) -> bool:
    """Say whether (C, H, W) logits mark anything at the rim of their image's scan: a rectangle, or a fan.

    The scan is the convex hull of what is neither black nor thin, so a dark lesion lies inside it.
    """
    brightness = F.adaptive_avg_pool2d(image[:1].float().cpu(), _SIDE_PX)[0].numpy()
    marked = F.adaptive_max_pool2d(logits[1:].amax(0, keepdim=True) - logits[0], _SIDE_PX)[0].numpy() > 0
    lit = ndimage.binary_opening(
        brightness > brightness.min() + _BLACK_SHARE * np.ptp(brightness), iterations=2
    )
    marked &= ~ndimage.binary_erosion(lit)  # What is left is often nothing, which spares the hull.
    return bool(
        lit.any() and marked.any() and (marked & ~ndimage.binary_erosion(convex_hull_image(lit))).any()
    )
