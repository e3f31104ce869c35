"""Millimetres per pixel from a DICOM header (PS3.3 C.8.5.5)."""

from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from .scan import Spacing, plausible_spacing

_TWO_DIMENSIONAL, _CENTIMETRES = 1, 3
_HELD_SHARE = 0.9
_EDGES = ("RegionLocationMinY0", "RegionLocationMaxY1", "RegionLocationMinX0", "RegionLocationMaxX1")


@dataclass(frozen=True)
class Calibration:
    """The rectangles of a frame that have a scale, each with that scale."""

    regions: tuple[tuple[tuple[slice, slice], Spacing], ...] = ()

    @classmethod
    def of(cls, header: Dataset) -> "Calibration":
        """Read the 2D ultrasound regions or, in a file that has no regions, its PixelSpacing."""
        items = header.get("SequenceOfUltrasoundRegions")
        if not items:
            spacing = plausible_spacing(np.atleast_1d(header.get("PixelSpacing") or []).tolist())
            return cls((((slice(None), slice(None)), spacing),) if spacing else ())
        regions = []
        for item in items:
            top, bottom, left, right = (item.get(edge) or 0 for edge in _EDGES)
            # Such an image was cropped or rescaled, and the header does not say which.
            if bottom > header.Rows or right > header.Columns:
                return cls()
            if spacing := _spacing(item):
                regions.append(((slice(top, bottom + 1), slice(left, right + 1)), spacing))
        return cls(tuple(regions))

    def spacing_mm(self, mask: np.ndarray | None = None) -> Spacing | None:
        """Return the one scale of the regions that hold a mask or, without one, of all regions."""
        regions = self.regions
        if regions and mask is not None and mask.any():
            regions = tuple((box, spacing) for box, spacing in regions if mask[box].any())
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
