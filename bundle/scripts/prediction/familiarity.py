"""Telling a scan of another organ or modality from those that a model was trained on."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F

_MIN_IMAGES, _FOLDS, _MAX_AXES = 20, 5, 32
_USUAL_SHARE, _MARGIN = 0.95, 1.2
_MAX_BORDER = 0.15
_LOG_GAINS, _LOG_GAMMAS = (-0.6, 0.8), (-0.4, 0.4)


@dataclass(frozen=True, kw_only=True)
class Familiarity:
    """A Mahalanobis distance from the training images' mean features. It holds nothing of any one image.

    Attributes:
        spread: What each feature is divided by.
        axes: The directions in which familiar images vary, each as long as the share of it that is forgiven.
        max_distance: Above this mean square, an image is unfamiliar.
    """

    mean: Sequence[float]
    spread: Sequence[float]
    axes: Sequence[Sequence[float]] = ()
    max_distance: float = 0

    @classmethod
    def fit(cls, features: np.ndarray, groups: Sequence[str], *shifts: np.ndarray) -> "Familiarity | None":
        """Learn from (N, channels) features of these patients, if there are enough.

        Each of `shifts` is what one harmless change did to some of them, which is to count as usual too.
        """
        if len(features) < _MIN_IMAGES or not features.std(0).any():
            return None
        patients = np.unique(groups, return_inverse=True)[1]
        folds = (patients if patients.max() >= _FOLDS - 1 else np.arange(len(features))) % _FOLDS
        # Each fold is measured against the others, as a new patient will be against all.
        distances = [
            _fitted(features[folds != n], shifts).distance(features[folds == n]) for n in range(_FOLDS)
        ]
        limit = _MARGIN**2 * np.quantile(np.concatenate(distances), _USUAL_SHARE)
        return replace(_fitted(features, shifts), max_distance=float(limit))

    def distance(self, features: np.ndarray) -> np.ndarray:
        """Return the distance of one image's features, or of each row."""
        mean, spread, axes = self._arrays
        offsets = (features - mean) / spread
        return (np.square(offsets).sum(-1) - np.square(offsets @ axes.T).sum(-1)) / len(mean)

    def is_unfamiliar(self, features: np.ndarray) -> bool:
        """Judge one image."""
        if len(features) != len(self.mean):
            warnings.warn("The network gives no `features`, so `unfamiliar` is not judged.", stacklevel=1)
            return False
        return bool(self.distance(features) > self.max_distance)

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return np.array(self.mean), np.array(self.spread), np.reshape(self.axes, (-1, len(self.mean)))


def bordered(image: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """Shrink a (C, H, W) image into a black border, like a scanner's frame that is not cropped away."""
    padded = F.pad(image, (rng.uniform(0, _MAX_BORDER, 4) * image.shape[-1]).astype(int).tolist())
    return F.interpolate(padded[None], size=image.shape[1:], mode="bilinear", antialias=True)[0]


def with_other_gain(image: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """Return an image as another setting of the scanner's gain and dynamic range would show it."""
    gain, gamma = (float(np.exp(rng.uniform(*limits))) for limits in (_LOG_GAINS, _LOG_GAMMAS))
    darkest, span = image.min(), image.max() - image.min() + 1e-6
    return darkest + span * (gain * ((image - darkest) / span) ** gamma).clamp(max=1)


def _fitted(features: np.ndarray, shifts: Sequence[np.ndarray]) -> Familiarity:
    offsets = features - features.mean(0)
    own = offsets.T @ offsets / max(1, len(features) - 1)
    values, vectors = np.linalg.eigh(own + sum(shift.T @ shift / len(shift) for shift in shifts))
    kept = np.argsort(-values)[: min(_MAX_AXES, len(features) // 4)]  # So few that no axis is one image.
    values, usual = values[kept].clip(0), own.diagonal().mean() + 1e-12
    axes = (vectors[:, kept] * np.sqrt(values / (values + usual))).T
    return Familiarity(mean=features.mean(0).tolist(), spread=[1] * len(own), axes=axes.round(6).tolist())
