"""Overlap and boundary distances of one predicted mask, on the source's grid."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..formats.calibration import Spacing
from ..formats.outlines.region import UNKNOWN

METRICS = ("dice", "iou", "hd95", "asd")
RATES = ("accuracy", "precision", "sensitivity", "specificity")
DISTANCES_MM = ("hd95_mm", "asd_mm")


@dataclass(frozen=True, kw_only=True)
class Score:
    """The scores of one case.

    Attributes:
        by_class: The `METRICS`, the `RATES` and, with a scale, the `DISTANCES_MM` of each foreground class
            that either mask holds. It is empty if the truth is. `hd95` is the larger of the two directed
            95th percentiles of boundary distance, as in MONAI; `asd` is the mean distance of the points
            of both boundaries to the other.
    """

    truth_px: int
    predicted_px: int
    by_class: dict[int, dict[str, float]] = field(default_factory=dict)

    @property
    def means(self) -> dict[str, float]:
        """Each metric's mean over the classes."""
        classes = list(self.by_class.values())
        return {name: statistics.fmean(one[name] for one in classes) for name in (classes or [{}])[0]}


def score_mask(
    predicted: np.ndarray,
    truth: np.ndarray,
    *,
    spacing_mm: Spacing | None = None,
    slices: Sequence[int] | None = None,
) -> Score:
    """Compare two (H, W) arrays of class numbers, or two stacks of them. `UNKNOWN` truth counts nowhere.

    A class that only one mask holds scores no overlap, and the image's diagonal for both distances. A
    cine's distances are means over its frames. A volume gives the index of its `slices`: its distances are
    in 3D, where a step between slices counts as one pixel, and so it has none in millimetres.
    """
    truth_px, by_class, shape = int(np.count_nonzero(truth > 0)), {}, truth.shape[-2:]
    is_known = truth != UNKNOWN
    scales = {"": (1.0, 1.0)} | ({"_mm": spacing_mm} if spacing_mm and slices is None else {})
    for number, pair in _by_class(predicted, truth).items() if truth_px else ():
        stacks, scores = np.reshape(pair, (2, -1, *shape)), _overlap(*pair, int(np.count_nonzero(is_known)))
        parts = [stacks] if slices else [part for part in np.split(stacks, stacks.shape[1], 1) if part.any()]
        edges = [[_boundary(regions, slices or [0]) for regions in part] for part in parts]
        for unit, scale in scales.items():
            distances = np.mean([_distances(own, shape, scale) for own in edges], axis=0).tolist()
            scores[f"hd95{unit}"], scores[f"asd{unit}"] = distances
        by_class[number] = scores
    return Score(
        truth_px=truth_px, predicted_px=int(np.count_nonzero((predicted > 0) & is_known)), by_class=by_class
    )


def mean_dice(predicted: np.ndarray, truth: np.ndarray) -> float:
    """Return only the Dice of `score_mask`. An empty truth gives 1 if nothing is marked, and else 0."""
    pairs = _by_class(predicted, truth).values()
    return statistics.fmean([_overlap(*pair, truth.size)["dice"] for pair in pairs] or [1])


def _by_class(predicted: np.ndarray, truth: np.ndarray) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    predicted = predicted * (truth != UNKNOWN)
    pairs = {n: (predicted == n, truth == n) for n in range(1, 1 + int(max(predicted.max(), truth.max())))}
    return {n: (first, second) for n, (first, second) in pairs.items() if first.any() or second.any()}


def _overlap(predicted: np.ndarray, truth: np.ndarray, known_px: int) -> dict[str, float]:
    """A precision or a sensitivity with nothing to divide by is 0, so that a miss never looks fine."""
    both, marked, true = (int(np.count_nonzero(mask)) for mask in (predicted & truth, predicted, truth))
    neither = known_px - marked - true + both
    return {
        "dice": 2 * both / (marked + true),
        "iou": both / (marked + true - both),
        "accuracy": (both + neither) / known_px,
        "precision": both / max(marked, 1),
        "sensitivity": both / max(true, 1),
        "specificity": neither / (known_px - true) if true < known_px else 1,
    }


def _distances(edges: list[np.ndarray], shape: Sequence[int], scale: Spacing) -> tuple[float, float]:
    if not all(map(len, edges)):
        diagonal = math.hypot(*np.multiply(shape, scale))
        return diagonal, diagonal
    points = [edge * (1, *scale) for edge in edges]
    directed = [KDTree(target).query(source)[0] for source, target in (points, points[::-1])]
    hd95 = max(np.percentile(lengths, 95) for lengths in directed)
    return float(hd95), float(np.concatenate(directed).mean())


def _boundary(regions: np.ndarray, frames: Sequence[int]) -> np.ndarray:
    inner = ndimage.binary_erosion(regions, ndimage.generate_binary_structure(2, 1)[None])
    points = np.argwhere(regions & ~inner)
    points[:, 0] = np.take(frames, points[:, 0])
    return points
