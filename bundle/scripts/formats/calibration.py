"""Millimetres per pixel, from a DICOM header (PS3.3 C.8.5.5) or a volume's geometry."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

Spacing = tuple[float, float]
"""Millimetres from row to row, and from column to column."""

_TWO_DIMENSIONAL, _CENTIMETRES = 1, 3
_HELD_SHARE = 0.9
_MM_PER_INCH = 25.4
_PRINT_DPI = (72, 75, 90, 96, 120, 144, 150, 180, 192, 220, 240, 300, 330, 350, 360, 600, 1200)
_EDGES = ("RegionLocationMinY0", "RegionLocationMaxY1", "RegionLocationMinX0", "RegionLocationMaxX1")


@dataclass(frozen=True)
class Calibration:
    """The scale of a frame.

    Attributes:
        regions: The rectangles that have a scale: each a top, bottom, left and right, with that scale.
        aspect: A pixel's height over its width, which may be known where no scale is.
    """

    regions: Sequence[tuple[Sequence[int | None], Spacing]] = ()
    aspect: float = 1

    @classmethod
    def uniform(cls, spacing_mm: Sequence[float], *, may_be_picture: bool = False) -> Calibration:
        """Give the whole frame a scale, unless it is impossible or what tools write for none.

        That is 1 mm, or a picture's print resolution. A scanner could also state those of 100 and 200 dpi, so
        they count as none only where the file `may_be_picture`.
        """
        if len(spacing_mm) != 2 or not all(0 < mm < np.inf for mm in spacing_mm):
            return cls()
        printed = _MM_PER_INCH / np.array(_PRINT_DPI + (100, 200) * bool(may_be_picture))
        is_printed = np.isclose(np.array(spacing_mm)[:, None], printed, rtol=2e-4).any(axis=1).all()
        if is_printed or np.allclose(spacing_mm, 1):
            return cls()
        return cls([((0, None, 0, None), (float(spacing_mm[0]), float(spacing_mm[1])))])

    @classmethod
    def of(cls, header: Dataset) -> Calibration:
        """Read the 2D ultrasound regions or, in a file that has no regions, its PixelSpacing."""
        items = header.get("SequenceOfUltrasoundRegions")
        found = cls._of_regions(header, items) if items else cls.uniform(_pixel_spacing(header))
        sides = numbers(header, "PixelAspectRatio")
        is_stated = len(sides) == 2 and all(0 < side < np.inf for side in sides)
        return cls(found.regions, sides[0] / sides[1] if is_stated else 1)

    @classmethod
    def _of_regions(cls, header: Dataset, items: Sequence[Dataset]) -> Calibration:
        regions = []
        for item in items:
            top, bottom, left, right = (item.get(edge) or 0 for edge in _EDGES)
            # Such an image was cropped or rescaled, and the header does not say which.
            if bottom > header.Rows or right > header.Columns:
                return cls()
            if spacing := _spacing(item):
                regions.append(((top, bottom + 1, left, right + 1), spacing))
        return cls(regions)

    def spacing_mm(self, mask: np.ndarray | None = None) -> Spacing | None:
        """Return the one scale of the regions that hold a mask or, without one, of all regions."""
        regions = [((slice(*edges[:2]), slice(*edges[2:])), spacing) for edges, spacing in self.regions]
        if regions and mask is not None and mask.any():
            regions = [(box, spacing) for box, spacing in regions if mask[box].any()]
            outside = mask > 0
            for box, _ in regions:
                outside[box] = False
            if outside.sum() > (1 - _HELD_SHARE) * np.count_nonzero(mask):
                return None
        spacings = [spacing for _, spacing in regions]
        return spacings[0] if spacings and np.allclose(spacings, spacings[0], rtol=1e-3) else None


def _pixel_spacing(header: Dataset) -> Sequence[float]:
    """An enhanced image has it in the groups that its frames share, or in each frame's. They must agree."""
    groups = (header.get(f"{kind}FunctionalGroupsSequence") or () for kind in ("Shared", "PerFrame"))
    measures = [item for own in groups for group in own for item in group.get("PixelMeasuresSequence") or ()]
    stated = [own for item in measures if len(own := numbers(item, "PixelSpacing")) == 2]
    agreed = stated[0] if stated and np.allclose(stated, stated[0], rtol=1e-3) else []
    return numbers(header, "PixelSpacing") or agreed


def numbers(item: Dataset, keyword: str) -> list[float]:
    """Return an attribute's values, or none if any is not a number, as with a decimal comma."""
    try:
        return [float(value) for value in np.atleast_1d(item.get(keyword) or [])]
    except TypeError, ValueError:
        return []


def _spacing(region: Dataset) -> Spacing | None:
    units = region.get("PhysicalUnitsYDirection"), region.get("PhysicalUnitsXDirection")
    if region.get("RegionSpatialFormat") != _TWO_DIMENSIONAL or set(units) != {_CENTIMETRES}:
        return None
    row_mm, column_mm = (10 * abs(region.get(f"PhysicalDelta{axis}") or 0) for axis in "YX")
    return (row_mm, column_mm) if 0 < row_mm * column_mm < np.inf else None
