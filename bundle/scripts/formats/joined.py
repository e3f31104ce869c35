"""Several pieces of bytes as one file, without holding them all in memory."""

import io
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

ReadPiece = Callable[[int, int, int], bytes]
"""Gives some bytes of one piece: by its number, an offset in it, and a length."""


def joined(sizes: Sequence[int], read: ReadPiece) -> io.BufferedReader:
    """Return a seekable stream of pieces with these sizes."""
    return io.BufferedReader(_Pieces(sizes, read))


class _Pieces(io.RawIOBase):
    def __init__(self, sizes: Sequence[int], read: ReadPiece) -> None:
        self._starts, self._read, self._place = [0, *accumulate(sizes)], read, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = max(0, offset + (0, self._place, self._starts[-1])[whence])
        return self._place

    def readinto(self, buffer: Any) -> int:
        if self._place >= self._starts[-1]:
            return 0
        piece = bisect_right(self._starts, self._place) - 1
        start, end = self._starts[piece : piece + 2]
        data = self._read(piece, self._place - start, min(len(buffer), end - self._place))
        buffer[: len(data)] = data
        self._place += len(data)
        return len(data)
