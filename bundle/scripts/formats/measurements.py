"""The size, shape and place of each lesion in a mask."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage
from skimage import measure

from .calibration import Spacing
from .masks import PackedMask

LESION_COLUMNS = (
    *("class", "class_name", "area_px", "long_axis_px", "short_axis_px", "centre_row", "centre_col"),
    *("height_to_width", "area_mm2", "long_axis_mm", "short_axis_mm", "centre_row_mm", "centre_col_mm"),
)
_DIGITS = 4


@dataclass(frozen=True, kw_only=True)
class Lesion:
    """One 8-connected region of one class.

    Attributes:
        number: Its class.
        measures: Its values for `LESION_COLUMNS`. Those in millimetres are there only if its scale is known.
        inside: Its pixels, in the box around it.
        corner: The row and column where that box starts.
        scale: A pixel's height and width, in millimetres if they are known.
    """

    number: int
    measures: dict[str, float]
    inside: PackedMask
    corner: np.ndarray
    scale: np.ndarray

    @property
    def calipers(self) -> np.ndarray:
        """(2, 2, 2): the long and the short axis, each as the row and column of its two ends."""
        scale = self.scale if "long_axis_mm" in self.measures else np.ones(2)  # As they were measured.
        return _axes(_Shape.of(self.inside.unpack()), scale) / scale + self.corner + 0.5

    @cached_property
    def outline(self) -> np.ndarray:
        """(N, 2) points x, y around it, the last like the first. (0, 0) is the image's corner."""
        return (_outline(self.inside.unpack()) + self.corner + 0.5)[:, ::-1]


def find_lesions(
    mask: np.ndarray,
    spacing_of: Callable[[np.ndarray], Spacing | None] = lambda _: None,
    *,
    aspect: float = 1,
) -> list[Lesion]:
    """Measure the regions of (H, W) class numbers, the largest first.

    `spacing_of` gives a region's scale. Where it has none, `aspect` is a pixel's height over its width.
    """
    if not mask.any():
        return []
    rows, columns = (np.flatnonzero(mask.any(axis)) for axis in (1, 0))
    marked = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    regions = measure.label(marked, connectivity=2)
    lesions = []
    for index, box in enumerate(ndimage.find_objects(regions), 1):
        inside, corner = regions[box] == index, np.array([rows[0] + box[0].start, columns[0] + box[1].start])
        alone = np.zeros(mask.shape, dtype=bool)
        alone[rows[0] :, columns[0] :][box] = inside
        spacing = spacing_of(alone)
        scale = np.array(spacing or (aspect, 1))
        lesions.append(
            Lesion(
                number=int(marked[box][inside][0]),
                measures=_measures(_Shape.of(inside), corner, scale, is_mm=bool(spacing)),
                inside=PackedMask(inside),
                corner=corner,
                scale=scale,
            )
        )
    return sorted(lesions, key=lambda lesion: -lesion.measures["area_px"])


class _Shape(NamedTuple):
    """All that measuring needs of a region, in the box around it. `rim` holds the two ends of each row."""

    area_px: int
    centre: np.ndarray
    covariance: np.ndarray
    rim: np.ndarray

    @classmethod
    def of(cls, inside: np.ndarray) -> _Shape:
        moments, rows = cv2.moments(inside.astype(np.uint8)), np.arange(len(inside))
        ends = inside.argmax(1), inside.shape[1] - 1 - inside[:, ::-1].argmax(1)
        return cls(
            area := round(moments["m00"]),
            np.array([moments["m01"], moments["m10"]]) / area,
            np.array([[moments["mu02"], moments["mu11"]], [moments["mu11"], moments["mu20"]]]) / area,
            np.concatenate([np.stack([rows, columns], axis=1) for columns in ends]),
        )


def _measures(shape: _Shape, corner: np.ndarray, scale: np.ndarray, *, is_mm: bool) -> dict[str, float]:
    centre = shape.centre + corner
    height, width = (shape.rim.max(0) + 1) * scale
    values = {"height_to_width": height / width, "centre_row": centre[0], "centre_col": centre[1]}
    values["long_axis_px"], values["short_axis_px"] = _lengths(_axes(shape, np.ones(2)))
    if is_mm:
        values["area_mm2"] = shape.area_px * scale.prod()
        values["long_axis_mm"], values["short_axis_mm"] = _lengths(_axes(shape, scale))
        values["centre_row_mm"], values["centre_col_mm"] = centre * scale
    return {"area_px": shape.area_px} | {name: round(float(value), _DIGITS) for name, value in values.items()}


def _axes(shape: _Shape, scale: np.ndarray) -> np.ndarray:
    """Return the ends of the two principal axes, which unequal spacing turns, the longer first.

    They span the region's whole extent, and cross in the middle of it.
    """
    directions = np.linalg.eigh((shape.covariance * np.outer(scale, scale)).round(9)).eigenvectors
    along, one_pixel = shape.rim * scale @ directions, np.linalg.norm(scale[:, None] * directions, axis=0)
    middle = directions @ (along.min(0) + along.max(0)) / 2
    halves = (directions * (np.ptp(along, axis=0) + one_pixel) / 2).T
    ends = np.stack([middle - halves, middle + halves], axis=1)
    return ends[np.argsort(-_lengths(ends))]


def _lengths(ends: np.ndarray) -> np.ndarray:
    spans = ends[:, 1] - ends[:, 0]
    return np.linalg.norm(spans, axis=1)


def _outline(inside: np.ndarray) -> np.ndarray:
    contours = measure.find_contours(np.pad(ndimage.binary_fill_holes(inside), 1), 0.5, "high")
    contour = max(contours, key=len) - 1
    simple = measure.approximate_polygon(contour, 0.5)
    return simple if len(simple) > 4 else contour
