"""Telling a contour line that was never filled from a region."""

import numpy as np
from scipy import ndimage

_PEN_PX, _PEN_SHARE = 5, 0.01
_GAP_PX = 5


def contour_insides(mask: np.ndarray) -> np.ndarray | None:
    """Return what the thin closed lines of an (H, W) boolean mask enclose, or `None` if it has none.

    A thick ring, such as a heart's wall, is a region. A gap of a few pixels does not open a line.
    """
    (box,) = ndimage.find_objects(mask.view(np.uint8)) or [None]
    if box is None:
        return None
    drawn = np.pad(mask[box], _GAP_PX)
    closed = ndimage.maximum_filter(drawn, _GAP_PX)
    gaps, count = ndimage.label(~closed)
    if count == 1:
        return None
    holes = gaps > 1  # The first is the outside.
    pen_px = max(_PEN_PX, _PEN_SHARE * max(mask.shape))
    thickness = 2 * ndimage.distance_transform_edt(drawn) - 1
    shapes, count = ndimage.label(ndimage.minimum_filter(closed | holes, _GAP_PX), np.ones((3, 3)))
    numbers = np.arange(count + 1)
    is_thin = ndimage.maximum(thickness, shapes, numbers) <= pen_px
    is_hollow = ndimage.mean(drawn, shapes, numbers) < 0.5
    lines = ((numbers > 0) & is_thin & is_hollow)[shapes]
    if not lines.any():
        return None
    insides = np.zeros_like(mask)
    insides[box] = lines[_GAP_PX:-_GAP_PX, _GAP_PX:-_GAP_PX]
    return insides
