"""Overlap and boundary distances of one predicted mask, on the source's grid."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

METRICS = ("dice", "iou", "hd95", "asd")


@dataclass(frozen=True, kw_only=True)
class Score:
    """The scores of one case. With an empty truth, the four metrics are `None`.

    Attributes:
        hd95: The larger of the two directed 95th percentiles of boundary distance, as in MONAI; in px.
        asd: The mean distance of the points of both boundaries to the other boundary; in px.
    """

    truth_px: int
    predicted_px: int
    dice: float | None = None
    iou: float | None = None
    hd95: float | None = None
    asd: float | None = None


def score_mask(predicted: np.ndarray, truth: np.ndarray, frames: Sequence[int] = (0,)) -> Score:
    """Compare two (H, W) arrays of class numbers, or two stacks of them with the index of each frame.

    Each metric is a mean over the foreground classes that either mask holds. A class that only one
    holds scores no overlap, and the image's diagonal for both distances. Boundaries lie within frames, and a
    step from frame to frame counts as one pixel.
    """
    truth_px, predicted_px = int(np.count_nonzero(truth)), int(np.count_nonzero(predicted))
    if not truth_px:
        return Score(truth_px=0, predicted_px=predicted_px)
    per_class = []
    for pair in _by_class(predicted, truth):
        dice = _dice(*pair)
        per_class.append((dice, dice / (2 - dice), *_distances(*pair, frames)))
    dice, iou, hd95, asd = np.mean(per_class, axis=0).tolist()
    return Score(truth_px=truth_px, predicted_px=predicted_px, dice=dice, iou=iou, hd95=hd95, asd=asd)


def mean_dice(predicted: np.ndarray, truth: np.ndarray) -> float:
    """Return only the Dice of `score_mask`. An empty truth gives 1 if nothing is marked, and else 0."""
    return statistics.fmean([_dice(*pair) for pair in _by_class(predicted, truth)] or [1])


def _by_class(predicted: np.ndarray, truth: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    pairs = ((predicted == n, truth == n) for n in range(1, 1 + int(max(predicted.max(), truth.max()))))
    return [(first, second) for first, second in pairs if first.any() or second.any()]


def _dice(first: np.ndarray, second: np.ndarray) -> float:
    return float(2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second)))


def _distances(first: np.ndarray, second: np.ndarray, frames: Sequence[int]) -> tuple[float, float]:
    if not (first.any() and second.any()):
        return math.hypot(*first.shape[-2:]), math.hypot(*first.shape[-2:])
    edges = [_boundary(region.reshape(-1, *region.shape[-2:]), frames) for region in (first, second)]
    directed = [KDTree(target).query(source)[0] for source, target in (edges, edges[::-1])]
    return float(max(np.percentile(lengths, 95) for lengths in directed)), float(
        np.concatenate(directed).mean()
    )


def _boundary(regions: np.ndarray, frames: Sequence[int]) -> np.ndarray:
    points = np.argwhere(
        regions & ~ndimage.binary_erosion(regions, ndimage.generate_binary_structure(2, 1)[None])
    )
    points[:, 0] = np.take(frames, points[:, 0])
    return points
