"""MetaImage files: `.mha`, or a `.mhd` header with its voxels in a file beside it.

ITK's reader follows a header to any path, and gives stray memory for voxels whose compression is damaged.
"""

import io
import math
import zlib
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..errors import FileError, UserError
from ..files import data_file_of
from .voxels import NOTE_FIELD, Volume, grid_of, header_lines, read_voxel_bytes

_TYPES = {"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8"}
_TYPES |= {f"U{name}": code.replace("i", "u") for name, code in _TYPES.items()} | {
    "FLOAT": "f4",
    "DOUBLE": "f8",
}
_SPACING = ("ElementSpacing", "ElementSize")
_ORIGIN = ("Offset", "Position", "Origin")
_DIRECTION = ("TransformMatrix", "Rotation", "Orientation")
_BYTE_ORDER = ("BinaryDataByteOrderMSB", "ElementByteOrderMSB")
_DATA = "ElementDataFile"


def read_metaimage(path: Path) -> Volume:
    """Read a `.mha` or `.mhd` file."""
    with path.open("rb") as stream:
        header = _read_header(path, stream)
        (axes,) = _numbers(header, ("NDims",), int, 1)
        shape = tuple(_numbers(header, ("DimSize",), int, axes))
        (layers,) = _numbers(header, ("ElementNumberOfChannels",), int, 1) or [1]
        grid, dtype = grid_of(path, shape, layers), _dtype(header)
        is_local = header[_DATA].upper() == "LOCAL"
        with nullcontext(stream) if is_local else _data_file(path, header[_DATA]).open("rb") as source:
            data = _read_bytes(header, source, layers * math.prod(grid) * dtype.itemsize, grid)
    return Volume(
        voxels=np.frombuffer(data, dtype=dtype).reshape((layers, *grid), order="F"),
        affine=_affine(header, axes),
        header=header,
        shape=shape,
        note=header.get(NOTE_FIELD, ""),
    )


def encode_metaimage(voxels: np.ndarray, like: Volume, note: str) -> bytes:
    """Return a `.mha` file of uint8 voxels that have the shape of `like`, with its geometry."""
    data = zlib.compress(voxels.astype(np.uint8).tobytes(order="F"), 3)
    fields = {"ObjectType": "Image", "NDims": voxels.ndim, "BinaryData": True, "CompressedData": True}
    fields |= {"CompressedDataSize": len(data), "DimSize": " ".join(map(str, voxels.shape))}
    for names in (_DIRECTION, _ORIGIN, _SPACING):
        if numbers := _numbers(like.header, names, float):
            fields[names[0]] = " ".join(map(repr, numbers))
    fields |= {NOTE_FIELD: note, "ElementType": "MET_UCHAR", _DATA: "LOCAL"}
    return "".join(f"{name} = {value}\n" for name, value in fields.items()).encode() + data


def _read_header(path: Path, stream: BinaryIO) -> dict[str, str]:
    header = {}
    for line in header_lines(path, stream):
        name, _, value = map(str.strip, line.partition("="))
        header[name] = value
        if name == _DATA:
            break
    if lacking := [name for name in ("NDims", "DimSize", "ElementType", _DATA) if not header.get(name)]:
        raise FileError(
            path, f"it is cut short or not MetaImage, as it has no {lacking[0]}. Export it again."
        )
    if not _is_true(header.get("BinaryData", "True")):
        raise FileError(path, "its voxels are text. Save it again as a binary .mha file.")
    return header


def _numbers(header: dict[str, str], names: tuple[str, ...], kind: type, count: int | None = None) -> list:
    """Return the numbers in a field that may go by several names, or none if it is absent."""
    name = next((name for name in names if header.get(name)), "")
    with suppress(ValueError):
        numbers = list(map(kind, header[name].split())) if name else []
        if not name or (count in (None, len(numbers)) and all(map(math.isfinite, numbers))):
            return numbers
    raise UserError(f"its {name} must be {count} numbers, not `{header[name][:60]}`. Export it again.")


def _is_true(text: str) -> bool:
    return text.startswith(("T", "t", "1"))


def _dtype(header: dict[str, str]) -> np.dtype:
    code = _TYPES.get(header["ElementType"].upper().removeprefix("MET_").removesuffix("_ARRAY"))
    if code is None:
        raise UserError(f"its ElementType, {header['ElementType']}, is not read. Export it as MET_UCHAR.")
    return np.dtype((">" if any(_is_true(header.get(name, "")) for name in _BYTE_ORDER) else "<") + code)


def _data_file(path: Path, name: str) -> Path:
    if name.startswith("LIST") or "%" in name or path.suffix.lower() != ".mhd":
        raise FileError(path, f"its voxels are in other files ({name}). Save it as one .mha file.")
    if (file := data_file_of(path)) is None:
        raise FileError(path, f"its data file, {name}, is outside its folder. Put it beside the header.")
    if not file.is_file():
        raise FileError(path, f"its data file, {name}, is missing. Copy it too, under exactly that name.")
    return file


def _read_bytes(header: dict[str, str], source: BinaryIO, expected: int, grid: tuple[int, ...]) -> bytearray:
    is_compressed = _is_true(header.get("CompressedData", ""))
    (skipped,) = _numbers(header, ("HeaderSize",), int, 1) or [0]
    if skipped > 0:
        source.seek(skipped)
    elif skipped == -1 and not is_compressed:  # The voxels are at the end.
        start = source.tell()
        source.seek(max(start, source.seek(0, io.SEEK_END) - expected))
    return read_voxel_bytes(_Inflated(source) if is_compressed else source, expected, grid)


class _Inflated:
    """Decompresses a zlib or gzip stream no further than it is read."""

    def __init__(self, source: BinaryIO) -> None:
        self._source, self._state = source, zlib.decompressobj(zlib.MAX_WBITS | 32)

    def read(self, size: int) -> bytes:
        while not self._state.eof:
            packed = self._state.unconsumed_tail or self._source.read(size)
            if data := self._state.decompress(packed, size):
                return data
            if not packed:
                raise EOFError
        return b""


def _affine(header: dict[str, str], axes: int) -> np.ndarray:
    direction = np.reshape(_numbers(header, _DIRECTION, float, axes**2) or np.eye(axes), (axes, axes)).T
    steps = direction * (_numbers(header, _SPACING, float, axes) or 1)
    origin = _numbers(header, _ORIGIN, float, axes)[:3]
    affine, kept = np.eye(4), min(axes, 3)
    affine[:kept, :kept], affine[: len(origin), 3] = steps[:kept, :kept], origin
    return np.diag([-1, -1, 1, 1]) @ affine  # ITK's space is LPS.
