"""Finding near-duplicates: one picture saved twice, resized, recompressed, annotated or screenshot."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image
from scipy import ndimage

from ..formats.scan_area import find_scan_area

_SIDE_PX = 32
_RIM_SHARE = 1 / 12
_BLUR_PX = 3
_BLACK, _FLAT = 1 / 255, 1e-4
_SAME_PATTERN = 0.55
_SAME_LAYOUT, _RELATED_PATTERN = 0.95, 0.2
_BLOCK = 2048


def look_of(frame: np.ndarray) -> np.ndarray:
    """Return two unit vectors, or zeros for a blank frame: its pattern, and its layout.

    The pattern is without what all scans share: the scanner's frame, the edge of a fan, the fading with
    depth, and level layers. The layout is the whole frame, small.
    """
    scan = frame[find_scan_area(frame)]
    box = np.array([_RIM_SHARE, _RIM_SHARE, 1 - _RIM_SHARE, 1 - _RIM_SHARE]) * (scan.shape[::-1] * 2)
    small, layout = _shrunk(scan, tuple(box)), _shrunk(frame, None)
    lit = ndimage.minimum_filter(small > _BLACK, 3).astype(np.float32)
    around = ndimage.gaussian_filter(small * lit, _BLUR_PX) / (ndimage.gaussian_filter(lit, _BLUR_PX) + 1e-9)
    pattern = (small - around) * lit
    pattern -= lit * pattern.sum(1, keepdims=True) / np.maximum(lit.sum(1, keepdims=True), 1)
    return np.stack([_unit(pattern), _unit(layout - layout.mean())])


def alike_pairs(looks: Sequence[np.ndarray]) -> Iterator[tuple[int, int]]:
    """Yield the indices of each two files that have a frame alike, given the looks of each file.

    Frames are alike if their patterns correlate well, or if they correlate at all under one layout, as
    two frames a moment apart do.
    """
    owners = np.repeat(np.arange(len(looks)), [len(own) for own in looks])
    stacked = np.concatenate(looks)
    for start in range(0, len(stacked), _BLOCK):
        block = stacked[start : start + _BLOCK].astype(np.float32)
        for other in range(start, len(stacked), _BLOCK):
            others = stacked[other : other + _BLOCK].astype(np.float32)
            pattern, layout = (block[:, part] @ others[:, part].T for part in range(2))
            rows, columns = np.nonzero(
                pattern > np.where(layout > _SAME_LAYOUT, _RELATED_PATTERN, _SAME_PATTERN)
            )
            pairs = np.stack([owners[start + rows], owners[other + columns]], axis=1)
            yield from map(tuple, np.unique(pairs[pairs[:, 0] < pairs[:, 1]], axis=0).tolist())


def _shrunk(pixels: np.ndarray, box: tuple[float, float, float, float] | None) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).resize((_SIDE_PX, _SIDE_PX), Image.Resampling.BILINEAR, box))


def _unit(values: np.ndarray) -> np.ndarray:
    length = np.linalg.norm(values)
    return (values / length if length > _FLAT else 0 * values).ravel().astype(np.float16)
