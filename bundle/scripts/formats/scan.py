"""What every kind of image file offers once it is open, and the limits on its size."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ..errors import FileError

MAX_PIXELS = 50_000_000
MAX_FRAMES = 20_000

Spacing = tuple[float, float]
"""Millimetres from row to row, and from column to column."""


class Scan(ABC):
    """A still, a cine or a sweep, as a series of upright grey frames.

    Attributes:
        shape: The rows and columns of each frame.
        count: How many frames it has.
        patient: The patient's ID, if the file states one. So with `study`, `uid` and `scanner`.
    """

    patient = study = uid = scanner = ""

    def __init__(self, path: Path, shape: Sequence[int], count: int = 1) -> None:
        check_size(path, shape, count)
        self.path, self.shape, self.count = path, (int(shape[0]), int(shape[1])), count

    def frames(self, indices: Sequence[int] | None = None) -> Iterator[np.ndarray]:
        """Yield all or some frames as (H, W) float32 in [0, 1], one at a time, or raise `FileError`."""
        return self._decode(range(self.count) if indices is None else indices)

    def spacing_mm(self, mask: np.ndarray | None = None) -> Spacing | None:
        """Return the scale where a mask lies, or of the whole frame, if the file states it beyond doubt."""
        return None

    @abstractmethod
    def _decode(self, indices: Sequence[int]) -> Iterator[np.ndarray]: ...


def check_size(path: Path, shape: Sequence[int], count: int = 1) -> None:
    """Refuse a file by its header, before its pixels are decoded."""
    if min(*shape, count) < 1:
        raise FileError(path, "it holds no pixels. Export it again.")
    if shape[0] * shape[1] > MAX_PIXELS:
        raise FileError(path, f"it is over the limit of {MAX_PIXELS:,} pixels a frame. Shrink it.")
    if count > MAX_FRAMES:
        raise FileError(path, f"it is over the limit of {MAX_FRAMES:,} frames. Export it in parts.")


def plausible_spacing(spacing_mm: Sequence[float]) -> Spacing | None:
    """Return a stated spacing, unless it is impossible or the 1 mm that tools write for want of one."""
    if len(spacing_mm) != 2 or np.allclose(spacing_mm, 1) or not all(0 < mm < np.inf for mm in spacing_mm):
        return None
    return float(spacing_mm[0]), float(spacing_mm[1])


def spread(count: int, limit: int) -> list[int]:
    """Return up to `limit` of `count` indices, evenly spaced from the first to the last."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(int).tolist()
