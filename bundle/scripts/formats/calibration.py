"""Millimetres per pixel, from a DICOM header (PS3.3 C.8.5.5) or a volume's geometry."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

Spacing = tuple[float, float]
"""Millimetres from row to row, and from column to column."""

_TWO_DIMENSIONAL, _CENTIMETRES = 1, 3
_HELD_SHARE = 0.9
_EDGES = ("RegionLocationMinY0", "RegionLocationMaxY1", "RegionLocationMinX0", "RegionLocationMaxX1")


@dataclass(frozen=True)
class Calibration:
    """The rectangles of a frame that have a scale: each a top, bottom, left and right, with that scale."""

    regions: Sequence[tuple[Sequence[int | None], Spacing]] = ()

    @classmethod
    def uniform(cls, spacing_mm: Sequence[float]) -> "Calibration":
        """Give the whole frame a scale, unless it is impossible or the 1 mm that tools write for none."""
        if (
            len(spacing_mm) != 2
            or np.allclose(spacing_mm, 1)
            or not all(0 < mm < np.inf for mm in spacing_mm)
        ):
            return cls()
        return cls([((0, None, 0, None), (float(spacing_mm[0]), float(spacing_mm[1])))])

    @classmethod
    def of(cls, header: Dataset) -> "Calibration":
        """Read the 2D ultrasound regions or, in a file that has no regions, its PixelSpacing."""
        items = header.get("SequenceOfUltrasoundRegions")
        if not items:
            return cls.uniform(np.atleast_1d(header.get("PixelSpacing") or []).tolist())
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


def _spacing(region: Dataset) -> Spacing | None:
    units = region.get("PhysicalUnitsYDirection"), region.get("PhysicalUnitsXDirection")
    if region.get("RegionSpatialFormat") != _TWO_DIMENSIONAL or set(units) != {_CENTIMETRES}:
        return None
    row_mm, column_mm = (10 * abs(region.get(f"PhysicalDelta{axis}") or 0) for axis in "YX")
    return (row_mm, column_mm) if 0 < row_mm * column_mm < np.inf else None
