"""A NIfTI, NRRD or MetaImage file in memory, and what the readers of these formats share."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np

from ..errors import FileError, UserError
from .scan import amount_error, check_size

MAX_VOXELS = 1_000_000_000
NOTE_FIELD = "sonoswitch"
MM_PER_UNIT = {"meter": 1000, "micron": 0.001, "m": 1000, "cm": 10, "um": 0.001}

_MAX_HEADER_BYTES = 2**26
_CHUNK_BYTES = 2**22


@dataclass(frozen=True, kw_only=True)
class Volume:
    """A whole file in memory.

    Attributes:
        voxels: (layers, columns, rows, slices). The layers are colours, or a segmentation's layers.
        affine: From (column, row, slice) to RAS millimetres. The identity if the file states no geometry.
        header: A NIfTI header, or the fields of a NRRD or MetaImage one.
        shape: The grid's shape, which may have fewer or more axes than three.
        note: Free text in the header.
        times: If its slices are the frames of a sequence, the index value of each. It may be unknown: "".
    """

    voxels: np.ndarray
    affine: np.ndarray
    header: Any
    shape: tuple[int, ...]
    note: str
    times: tuple[str, ...] = ()


class Readable(Protocol):
    """A file, or what decompresses one."""

    def read(self, size: int, /) -> bytes: ...


def grid_of(path: Path, shape: Sequence[int], layers: int = 1) -> tuple[int, int, int]:
    """Return (columns, rows, slices) for a shape whose later axes are all of length one but one."""
    later = [size for size in shape[2:] if size != 1] or [1]
    if len(shape) < 2 or len(later) > 1:
        raise FileError(path, f"its shape is {tuple(shape)}. Export a 2D image or one 3D volume to a file.")
    check_size(path, shape[:2], later[0] if layers > 0 else 0)
    if layers * math.prod(shape) > MAX_VOXELS:
        raise FileError(path, f"it is over the limit of {MAX_VOXELS:,} voxels. Export it in parts.")
    return shape[0], shape[1], later[0]


def header_lines(path: Path, stream: BinaryIO) -> Iterator[str]:
    """Yield the lines of a text header. Where it is not UTF-8, different names at least stay different."""
    left = _MAX_HEADER_BYTES
    while line := stream.readline(left):
        if not (left := left - len(line)):
            raise FileError(path, f"its header is over the limit of {_MAX_HEADER_BYTES:,} bytes.")
        try:
            yield line.decode("utf-8-sig").strip()
        except UnicodeDecodeError:
            yield line.strip().decode("latin-1")


def read_voxel_bytes(stream: Readable, expected: int, grid: Sequence[int]) -> bytearray:
    """Read the rest of a stream, or raise `UserError` if it is shorter, or longer by a row or a column.

    Memory grows only with what is really there, and never far past what the header says.
    """
    data, limit = bytearray(), expected + max(3, min(grid[:2]))  # A line end may follow.
    try:
        while len(data) < limit and (chunk := stream.read(min(_CHUNK_BYTES, limit - len(data)))):
            data += chunk
    except EOFError:
        raise UserError("its compressed voxels are cut short. Export or copy it again.") from None
    if not expected <= len(data) < limit:
        raise amount_error(len(data) if len(data) < limit else None, expected)
    del data[expected:]
    return data
