"""Flags for the results that need a second look."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .prediction import Prediction

FLAGS = {
    "unsure": "The model is unsure",
    "unfamiliar": "The image is unlike the training images",
    "edge": "A lesion touches the edge of the scan",
}
_MIN_IMAGES = 20
_UNSURE_SHARE, _LIMITS = 0.15, (0.7, 0.95)
_FAMILIAR_SHARE, _PARTS = 0.99, 5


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

    def flags(self, prediction: Prediction) -> list[str]:
        """Return the names, among `FLAGS`, that apply."""
        can_compare = len(self.mean) == len(prediction.features) > 0
        raised = (
            prediction.confidence < self.min_confidence,
            can_compare and _distance(prediction.features, self.mean, self.spread) > self.max_distance,
            prediction.touches_edge,
        )
        return [name for name, is_raised in zip(FLAGS, raised, strict=True) if is_raised]


def _moments(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    spread = features.std(0)
    return features.mean(0), np.maximum(spread, 0.1 * spread.mean() + 1e-9)  # A dead channel has none.


def _distance(
    features: np.ndarray, mean: np.ndarray | list[float], spread: np.ndarray | list[float]
) -> np.ndarray:
    return np.square((features - mean) / spread).mean(-1)
