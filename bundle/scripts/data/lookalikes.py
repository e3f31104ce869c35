"""Finding near-duplicates: one picture saved twice, resized, recompressed, annotated or screenshot."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image
from scipy import ndimage

from ..formats.scan_area import find_scan_area

_SIDE_PX = 32
_RIM_SHARE = 1 / 12
_BLUR_PX, _EDGE_PX = 3, 5
_BLACK, _FLAT = 1 / 255, 1e-4
_SAME_PATTERN, _SAME_IN_SERIES = 0.55, 0.7
_SAME_LAYOUT, _RELATED_PATTERN = 0.95, 0.2
_RARE = 8
_BLOCK = 2048


def look_of(frame: np.ndarray) -> np.ndarray:
    """Return two unit vectors, or zeros for a blank frame: its pattern, and its layout.

    The pattern is without what all scans share: the scanner's frame, the edge of a fan, the fading with
    depth, and level layers. The layout is the whole frame, small.
    """
    scan = frame[find_scan_area(frame)]
    box = np.array([_RIM_SHARE, _RIM_SHARE, 1 - _RIM_SHARE, 1 - _RIM_SHARE]) * (scan.shape[::-1] * 2)
    small, layout = _shrunk(scan, tuple(box)), _shrunk(frame, None)
    beside_black = ndimage.maximum_filter(small <= _BLACK, _EDGE_PX)
    lit = (~beside_black).astype(np.float32)
    level = lit * (small - (lit * small).sum(1, keepdims=True) / np.maximum(lit.sum(1, keepdims=True), 1))
    around = ndimage.gaussian_filter(level, _BLUR_PX) / (ndimage.gaussian_filter(lit, _BLUR_PX) + 1e-9)
    pattern = lit * (level - around)
    return np.stack([_unit(pattern), _unit(layout - layout.mean())])


def alike_pairs(looks: Sequence[np.ndarray]) -> Iterator[tuple[int, int]]:
    """Yield the indices of each two files that have a frame alike, given the looks of each file.

    Frames are alike if their patterns correlate well. So are two frames a moment apart, whose patterns
    correlate a little under one layout; but a layout that many files share, as a fan's, proves nothing.
    Two series have many chances to match by luck, so their frames must correlate better.
    """
    owners = np.repeat(np.arange(len(looks)), [len(own) for own in looks])
    stacked, in_series = np.concatenate(looks), np.bincount(owners)[owners] > 1
    for start in range(0, len(stacked), _BLOCK):
        block, own = stacked[start : start + _BLOCK].astype(np.float32), owners[start : start + _BLOCK]
        same, related, sharing = [], [], np.zeros(len(block), dtype=int)
        for other in range(0, len(stacked), _BLOCK):
            others = stacked[other : other + _BLOCK].astype(np.float32)
            pattern, layout = (block[:, part] @ others[:, part].T for part in range(2))
            both_series = in_series[start : start + _BLOCK, None] & in_series[other : other + _BLOCK]
            pattern[both_series & (pattern < _SAME_IN_SERIES)] = 0
            laid_alike = (layout > _SAME_LAYOUT) & (own[:, None] != owners[other : other + _BLOCK])
            sharing += laid_alike.sum(1)
            laid_alike[sharing > _RARE] = False
            same.append(np.argwhere(pattern > _SAME_PATTERN) + np.array([0, other]))
            related.append(np.argwhere(laid_alike & (pattern > _RELATED_PATTERN)) + np.array([0, other]))
        pairs = np.concatenate([*same, *(found[sharing[found[:, 0]] <= _RARE] for found in related)])
        yield from map(tuple, np.unique(owners[pairs + np.array([start, 0])], axis=0).tolist())


def _shrunk(pixels: np.ndarray, box: tuple[float, float, float, float] | None) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).resize((_SIDE_PX, _SIDE_PX), Image.Resampling.BILINEAR, box))


def _unit(values: np.ndarray) -> np.ndarray:
    length = np.linalg.norm(values)
    return (values / length if length > _FLAT else 0 * values).ravel().astype(np.float16)
