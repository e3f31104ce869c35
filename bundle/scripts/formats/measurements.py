"""The size, shape and place of each lesion in a mask."""

from collections.abc import Callable
from dataclasses import dataclass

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
    """

    number: int
    measures: dict[str, float]
    inside: PackedMask
    corner: np.ndarray

    @property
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
    regions = measure.label(mask, connectivity=2)
    lesions = []
    for index, box in enumerate(ndimage.find_objects(regions), 1):
        inside, corner = regions[box] == index, np.array([side.start for side in box])
        alone = np.zeros(mask.shape, dtype=bool)
        alone[box] = inside
        measures = _measures(np.argwhere(inside) + corner, spacing_of(alone), aspect)
        lesions.append(
            Lesion(
                number=int(mask[box][inside][0]), measures=measures, inside=PackedMask(inside), corner=corner
            )
        )
    return sorted(lesions, key=lambda lesion: -lesion.measures["area_px"])


def _measures(pixels: np.ndarray, spacing_mm: Spacing | None, aspect: float) -> dict[str, float]:
    centre, scale = pixels.mean(0), np.array(spacing_mm or (aspect, 1))
    height, width = (np.ptp(pixels, axis=0) + 1) * scale
    values = {"height_to_width": height / width, "centre_row": centre[0], "centre_col": centre[1]}
    values["long_axis_px"], values["short_axis_px"] = _axes(pixels, np.ones(2))
    if spacing_mm:
        values["area_mm2"] = len(pixels) * scale.prod()
        values["long_axis_mm"], values["short_axis_mm"] = _axes(pixels, scale)
        values["centre_row_mm"], values["centre_col_mm"] = centre * scale
    return {"area_px": len(pixels)} | {name: round(float(value), _DIGITS) for name, value in values.items()}


def _axes(pixels: np.ndarray, scale: np.ndarray) -> list[float]:
    """Return the extents along the two principal axes, which unequal spacing turns, the longer first."""
    points = (pixels - pixels.mean(0)) * scale
    directions = np.linalg.eigh((points.T @ points / len(points)).round(9)).eigenvectors
    one_pixel = np.linalg.norm(scale[:, None] * directions, axis=0)
    return sorted(np.ptp(points @ directions, axis=0) + one_pixel, reverse=True)


def _outline(inside: np.ndarray) -> np.ndarray:
    contours = measure.find_contours(np.pad(ndimage.binary_fill_holes(inside), 1), 0.5, "high")
    contour = max(contours, key=len) - 1
    simple = measure.approximate_polygon(contour, 0.5)
    return simple if len(simple) > 4 else contour
