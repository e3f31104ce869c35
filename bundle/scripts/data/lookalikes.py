"""Finding near-duplicates: one picture saved twice, resized, recompressed, annotated or screenshot."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image
from scipy import ndimage

from ..formats.scan_area import find_scan_area

_SIDE_PX = 32
_RIM_SHARE = 1 / 12
_BLUR_PX = 3
_FLAT = 1e-4
_ALIKE = 0.55
_BLOCK = 2048


def look_of(frame: np.ndarray) -> np.ndarray:
    """Return a frame's pattern as a unit vector, or zeros if it has none.

    What all scans share is taken away: the scanner's frame, the fading with depth, and level layers.
    """
    scan = frame[find_scan_area(frame)]
    rows, columns = scan.shape
    inside = np.array([_RIM_SHARE, _RIM_SHARE, 1 - _RIM_SHARE, 1 - _RIM_SHARE]) * (
        columns,
        rows,
        columns,
        rows,
    )
    small = np.asarray(
        Image.fromarray(scan).resize((_SIDE_PX, _SIDE_PX), Image.Resampling.BILINEAR, tuple(inside))
    )
    detail = small - ndimage.gaussian_filter(small, _BLUR_PX)
    detail -= detail.mean(axis=1, keepdims=True)
    length = np.linalg.norm(detail)
    return (detail / length if length > _FLAT else 0 * detail).ravel().astype(np.float16)


def alike_pairs(looks: Sequence[np.ndarray]) -> Iterator[tuple[int, int]]:
    """Yield the indices of each two files that have a frame alike, given the looks of each file."""
    owners = np.repeat(np.arange(len(looks)), [len(own) for own in looks])
    stacked = np.concatenate(looks)
    for start in range(0, len(stacked), _BLOCK):
        block = stacked[start : start + _BLOCK].astype(np.float32)
        for other in range(start, len(stacked), _BLOCK):
            rows, columns = np.nonzero(block @ stacked[other : other + _BLOCK].astype(np.float32).T > _ALIKE)
            pairs = np.stack([owners[start + rows], owners[other + columns]], axis=1)
            yield from map(tuple, np.unique(pairs[pairs[:, 0] < pairs[:, 1]], axis=0).tolist())
