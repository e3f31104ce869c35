"""Choosing the few images that best stand for all the others."""

from collections.abc import Sequence

import numpy as np

_SHARPNESS = 2


def choose_varied(
    features: np.ndarray, *, outlined: np.ndarray, weights: np.ndarray, groups: Sequence[str], count: int
) -> list[tuple[int, int]]:
    """Pick images greedily, so that each of the rest has a close likeness that is outlined or picked.

    This is facility location. Unlike picking the farthest image, it passes outliers by.

    Args:
        features: (N, channels) descriptions of the images.
        outlined: (N,) booleans: these are covered already, and are not picked.
        weights: How much it is worth to cover each image.
        groups: Each image's patient. No group gets a second pick while another has had none.
        count: How many to pick.

    Returns:
        The index of each pick, the most useful first, with how many images it stands for.
    """
    scaled = ((features - features.mean(0)) / (features.std(0) + 1e-6)).astype(np.float32)
    scaled /= np.linalg.norm(scaled, axis=1, keepdims=True) + 1e-6
    likeness = np.exp(_SHARPNESS * (scaled @ scaled.T - 1))
    patients = np.unique(groups, return_inverse=True)[1]
    covered, taken, picks = likeness[outlined].max(0, initial=0), outlined.copy(), []
    for _ in range(min(count, int((~outlined).sum()))):
        turns = np.where(taken, np.inf, np.bincount(patients, taken)[patients])
        gains = np.maximum(likeness - covered, 0) @ weights.astype(np.float32)
        picks.append(best := int(np.where(turns == turns.min(), gains, -1).argmax()))
        covered, taken[best] = np.maximum(covered, likeness[best]), True
    nearest = likeness[[*picks, *np.flatnonzero(outlined)]].argmax(0) if picks else np.zeros(0, dtype=int)
    return list(zip(picks, np.bincount(nearest, minlength=len(picks)).tolist(), strict=False))
