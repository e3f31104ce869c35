"""Finding the vectors that correlate, without comparing all with all."""

import math
from collections.abc import Iterator

import numpy as np

from .. import randomness

EXACT_LIMIT = 10_000
_BUCKETS_PER_VECTOR, _DIRECTIONS_PER_ROOT = 24, 8
_BLOCK, _CROWDING = 1024, 4


def correlations(vectors: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield blocks of the correlations between (N, D) vectors: their rows, their columns and their values.

    Up to `EXACT_LIMIT` vectors, the blocks cover every pair. Above it, each vector joins the buckets of
    the random directions that it lies closest to, and meets only their members (Becker et al., SODA 2016).
    The work then grows as N^1.5, and two vectors that correlate at 0.7 still meet 99 times in 100.
    """
    everything = np.arange(len(vectors))
    for members in [everything] if len(vectors) <= EXACT_LIMIT else _buckets(vectors):
        units = unit_rows(vectors[members])
        for start in range(0, len(members), _BLOCK):
            yield members[start : start + _BLOCK], members, units[start : start + _BLOCK] @ units.T


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Return float32 rows of length 1; zeros stay."""
    rows = vectors.astype(np.float32)
    rows /= np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-9)[:, None]
    return rows


def _buckets(vectors: np.ndarray) -> Iterator[np.ndarray]:
    count, width = vectors.shape
    shape = _DIRECTIONS_PER_ROOT * math.isqrt(count), width
    directions = unit_rows(randomness.stream(0, "directions").standard_normal(shape)).T
    # What all vectors share would put them in the same buckets.
    directions_of_mean = unit_rows(vectors[:: 1 + count // _BLOCK]).mean(0) @ directions
    labels, scores = [], []
    for start in range(0, count, _BLOCK):
        along = unit_rows(vectors[start : start + _BLOCK]) @ directions - directions_of_mean
        nearest = np.argpartition(-abs(along), _BUCKETS_PER_VECTOR)[:, :_BUCKETS_PER_VECTOR]
        scores.append(np.take_along_axis(along, nearest, 1).ravel())
        labels.append(2 * nearest.ravel() + (scores[-1] > 0))
    label = np.concatenate(labels)
    order = np.lexsort([np.concatenate(scores), label])
    limit = _CROWDING * len(order) // (2 * shape[0])
    for bucket in np.split(order // _BUCKETS_PER_VECTOR, np.flatnonzero(np.diff(label[order])) + 1):
        # Thousands of copies of one picture need only be chained, by runs that overlap.
        yield from (bucket[start : start + limit + 1] for start in range(0, len(bucket) - 1, limit))
