"""Finding near-duplicates: one picture saved twice, resized, recompressed, annotated or screenshot."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
from PIL import Image
from scipy import ndimage, sparse
from scipy.sparse import csgraph

from ..formats.scan_area import find_scan_area
from .cache import StoredArray
from .neighbours import correlations, unit_rows

_SIDE_PX = 32
_RIM_SHARE = 1 / 12
_BLUR_PX, _EDGE_PX = 3, 5
_BLACK, _FLAT = 1 / 255, 1e-4
_SAME_PATTERN, _SAME_IN_SERIES = 0.55, 0.7
_SAME_LAYOUT, _RELATED_PATTERN, _RELATED_MARGINS = 0.95, 0.2, 3
_USUAL_CHANCE, _CHANCE_QUANTILE, _SAMPLED_FILES = 0.2, 0.9, 256
_RARE = 8
_BLOCK = 2048


def signature_of(frame: np.ndarray) -> np.ndarray:
    """Return two int8 vectors, or zeros for a blank frame: its pattern, and its layout.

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
    return np.stack([_direction(pattern), _direction(layout - layout.mean())])


def alike_pairs(signatures: Sequence[StoredArray]) -> Iterator[tuple[int, int]]:
    """Yield pairs of indices that link all files with a frame alike, given the signatures of each file.

    Frames are alike if their patterns correlate well. So are two frames a moment apart, whose patterns
    correlate a little under one layout; but a layout that many files share, as a fan's, proves nothing.
    Two series have many chances to match by luck, so their frames must correlate better. So must a
    standard view, such as the heart's four chambers, which is much the same in every patient.
    """
    owners = np.repeat(np.arange(len(signatures)), [len(own) for own in signatures])
    patterns, layouts = stacked = np.empty((2, len(owners), _SIDE_PX**2), dtype=np.int8)
    for own, start in zip(signatures, np.searchsorted(owners, np.arange(len(signatures))), strict=True):
        stacked[:, start : start + len(own)] = own[:].swapaxes(0, 1)
    in_series = np.bincount(owners)[owners] > 1
    margins = _margins(patterns, owners)
    same = _same_patterns(patterns, in_series, margins)
    for pairs in chain(same, _related(patterns, layouts, owners, in_series, margins)):
        yield from map(tuple, owners[pairs].tolist())


def _margins(patterns: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Return by how much more than usual each frame correlates with files that are no copies of it."""
    firsts = np.unique(owners, return_index=True)[1]
    sampled = firsts[:: 1 + len(firsts) // _SAMPLED_FILES]
    sample, margins = unit_rows(patterns[sampled]), np.zeros(len(patterns))
    for start in range(0, len(patterns), _BLOCK):
        part = slice(start, start + _BLOCK)
        values = unit_rows(patterns[part]) @ sample.T
        values[(values > _SAME_PATTERN) | (owners[part, None] == owners[sampled])] = 0
        margins[part] = np.quantile(values, _CHANCE_QUANTILE, axis=1, method="lower") - _USUAL_CHANCE
    return margins.clip(min=0)


def _same_patterns(patterns: np.ndarray, in_series: np.ndarray, margins: np.ndarray) -> Iterator[np.ndarray]:
    """Yield only the pairs that join two groups, since many copies of one picture make very many."""
    groups = np.arange(len(patterns))
    for rows, columns, values in correlations(patterns):
        row, column = np.nonzero((values > _SAME_PATTERN) & (groups[rows, None] != groups[columns]))
        pairs = np.stack([rows[row], columns[column]], axis=1)
        needed = np.maximum(_SAME_PATTERN + margins[pairs].max(1), _SAME_IN_SERIES * in_series[pairs].all(1))
        pairs = pairs[values[row, column] >= needed]
        if len(pairs):
            links = sparse.coo_array((np.ones(len(pairs)), tuple(groups[pairs].T)), shape=(len(groups),) * 2)
            forest = csgraph.minimum_spanning_tree(links).tocoo()
            yield np.stack([forest.row, forest.col], axis=1)
            parts = csgraph.connected_components(forest, directed=False)[1]
            groups = np.unique(parts, return_index=True)[1][parts][groups]


def _related(
    patterns: np.ndarray, layouts: np.ndarray, owners: np.ndarray, in_series: np.ndarray, margins: np.ndarray
) -> Iterator[np.ndarray]:
    is_common, found = np.zeros(len(owners), dtype=bool), [np.empty(0, dtype=int)]
    for rows, columns, values in correlations(layouts):
        laid_alike = (values > _SAME_LAYOUT) & (owners[rows, None] != owners[columns])
        is_common[rows] |= laid_alike.sum(1) > _RARE
        row, column = np.nonzero(laid_alike & ~is_common[rows, None])
        found.append(rows[row] * len(owners) + columns[column])
    pairs = np.stack(np.divmod(np.unique(np.concatenate(found)), len(owners)), axis=1)
    is_common |= np.bincount(pairs[:, 0], minlength=len(owners)) > _RARE
    is_usual = is_common[pairs[:, 0]] | in_series[pairs].all(1)
    pairs = pairs[~is_usual]
    for part in np.array_split(pairs, 1 + len(pairs) // _BLOCK):
        first, second = (unit_rows(patterns[frames]) for frames in part.T)
        yield part[(first * second).sum(1) > _RELATED_PATTERN + _RELATED_MARGINS * margins[part].max(1)]


def _shrunk(pixels: np.ndarray, box: tuple[float, float, float, float] | None) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).resize((_SIDE_PX, _SIDE_PX), Image.Resampling.BILINEAR, box))


def _direction(values: np.ndarray) -> np.ndarray:
    scale = 127 / abs(values).max() if np.linalg.norm(values) > _FLAT else 0
    return (scale * values).round().ravel().astype(np.int8)
