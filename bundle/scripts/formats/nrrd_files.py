"""NRRD files, with 3D Slicer's sequences and segmentations among them."""

import bz2
import gzip
import io
import itertools
import math
import re
from pathlib import Path
from typing import Any, BinaryIO

import nrrd
import numpy as np

from ..errors import FileError
from .voxels import MM_PER_UNIT, NOTE_FIELD, Volume, grid_of, header_lines, read_voxel_bytes

_GEOMETRY = ("space", "space dimension", "space origin", "space units")
_AXIS_FIELDS = ("space directions", "spacings")
_GRID_KINDS = ("domain", "space", "none", "???")
_ELSEWHERE = ("data file", "datafile", "line skip", "lineskip", "byte skip", "byteskip")
_INDEX_FIELD = re.compile(r"axis (\d+) (index (?:type|values))")
_DECOMPRESSORS: dict[str, Any] = {"gzip": gzip.open, "gz": gzip.open, "bzip2": bz2.open, "bz2": bz2.open}


def read_nrrd(path: Path) -> Volume:
    """Read a `.nrrd` file. The frames of a sequence of 2D images become slices."""
    with path.open("rb") as stream:
        header = _read_header(path, stream)
        sizes, (space, time) = header["sizes"].tolist(), _axes(path, header)
        axes = space + time
        shape = tuple(sizes[axis] for axis in axes)
        grid = grid_of(path, shape, layers=math.prod(sizes) // max(math.prod(shape), 1))
        stored = _read_voxels(header, stream, grid)
    voxels = np.moveaxis(stored, axes, range(-len(axes), 0)).reshape(-1, *grid)
    if header["kinds"][0] == "list" and 0 not in axes and not _has_segments(header):
        _check_is_colour(path, voxels)
    return Volume(
        voxels=voxels,
        affine=_affine(header, axes),
        header=header | {"grid axes": axes},
        shape=shape,
        note=header.get(NOTE_FIELD, ""),
        times=_times(header, time[0]) if time and sizes[time[0]] == grid[2] else (),
    )


def encode_nrrd(voxels: np.ndarray, like: Volume, note: str) -> bytes:
    """Return a file of voxels that have the shape of `like`, with its axes' order and its geometry."""
    header, kept = like.header, sorted(like.header["grid axes"])
    fields = {name: header[name] for name in _GEOMETRY if name in header}
    fields |= {name: np.array(header[name])[kept] for name in _AXIS_FIELDS if name in header}
    if not set(kinds := [header["kinds"][axis] for axis in kept]) <= set(_GRID_KINDS):
        fields["kinds"] = kinds
    for name, value in header.items():
        if (match := _INDEX_FIELD.fullmatch(name)) and int(match[1]) in kept and value.isascii():
            fields[f"axis {kept.index(int(match[1]))} {match[2]}"] = value
    stream, in_order = io.BytesIO(), voxels.transpose(np.argsort(header["grid axes"]))
    nrrd.write(stream, in_order, fields | {NOTE_FIELD: note}, compression_level=3)
    return stream.getvalue()


def _read_header(path: Path, stream: BinaryIO) -> dict[str, Any]:
    # Given bytes, pynrrd drops every letter that is not ASCII.
    lines = list(itertools.takewhile(bool, header_lines(path, stream)))
    if not lines or not lines[0].startswith("NRRD"):
        raise FileError(path, "it is empty or not NRRD. Export or copy it again.")
    header: dict[str, Any] = dict(nrrd.read_header(lines))
    if lacking := [name for name in ("type", "dimension", "sizes", "encoding") if name not in header]:
        raise FileError(path, f"its header has no `{lacking[0]}`. Export or copy it again.")
    if any(map(header.get, _ELSEWHERE)):
        raise FileError(path, "its voxels do not follow its header. Save it as one .nrrd file.")
    header.setdefault("kinds", ["domain"] * len(header["sizes"]))
    if any(len(header[n]) != header["dimension"] for n in ("sizes", "kinds", *_AXIS_FIELDS) if n in header):
        raise FileError(path, "its header's fields disagree on the number of axes. Export it again.")
    for name in header.keys() & {"space", "space units"}:  # They are written again, as ASCII.
        header[name] = _as_ascii(header[name]) if name == "space" else list(map(_as_ascii, header[name]))
    return header


def _as_ascii(text: str) -> str:
    return re.sub("[\u00b5\u03bc]", "u", text).encode("ascii", "ignore").decode()


def _axes(path: Path, header: dict[str, Any]) -> tuple[list[int], list[int]]:
    """Return the axes of space, and that of time if there is one. Any other holds colours or layers."""
    kinds, sizes = header["kinds"], header["sizes"]
    indexed = [int(match[1]) for name in header if (match := _INDEX_FIELD.fullmatch(name))]
    lists = [axis for axis, kind in enumerate(kinds) if kind in ("list", "time")]
    if lists[:1] == [0] and kinds[0] == "list" and 0 not in indexed:
        is_sequence = path.name.lower().endswith(".seq.nrrd") or sizes[0] not in (1, 3, 4)
        if len(lists) > 1 or _has_segments(header) or not is_sequence:
            del lists[0]
    return [axis for axis, kind in enumerate(kinds) if kind in _GRID_KINDS], lists[-1:]


def _times(header: dict[str, Any], axis: int) -> tuple[str, ...]:
    times, count = header.get(f"axis {axis} index values", "").split(), header["sizes"][axis]
    return tuple(times if len(times) == count else [""] * count)


def _has_segments(header: dict[str, Any]) -> bool:
    return any(re.match(r"Segment\d+_", name) for name in header)


def _check_is_colour(path: Path, voxels: np.ndarray) -> None:
    """Slicer has written both colours and frames as a list. The colours of a scan are mostly grey."""
    if 2 * np.count_nonzero(voxels[0] != voxels[:3][-1]) > np.count_nonzero(voxels[0]):
        raise FileError(
            path,
            f"its list of {len(voxels)} may be colours or frames. "
            "Name it like a.seq.nrrd if they are frames, or else export it as grey.",
        )


def _read_voxels(header: dict[str, Any], stream: BinaryIO, grid: tuple[int, ...]) -> np.ndarray:
    encoding = header["encoding"]
    if encoding != "raw" and encoding not in _DECOMPRESSORS:
        return nrrd.read_data(header, stream)
    # pynrrd would decompress without bound. One made-up voxel has it name the type.
    single = header | {"dimension": 1, "sizes": np.array([1]), "encoding": "raw"}
    dtype, sizes = nrrd.read_data(single, io.BytesIO(bytes(8))).dtype, header["sizes"].tolist()
    source = stream if encoding == "raw" else _DECOMPRESSORS[encoding](stream)
    data = read_voxel_bytes(source, math.prod(sizes) * dtype.itemsize, grid)
    return np.frombuffer(data, dtype=dtype).reshape(sizes, order="F")


def _affine(header: dict[str, Any], axes: list[int]) -> np.ndarray:
    affine = np.eye(4)
    if "space directions" in header:
        steps = np.array(header["space directions"])[axes][:3, :3].T
    else:
        steps = np.diag(np.array(header["spacings"])[axes][:3] if "spacings" in header else [1.0])
    origin = header.get("space origin", [])[:3]
    placed = affine[: steps.shape[0], : steps.shape[1]]
    np.copyto(placed, steps, where=np.isfinite(steps))
    affine[: len(origin), 3] = origin
    affine[:3] *= MM_PER_UNIT.get(header.get("space units", ["mm"])[0], 1)
    space = header.get("space", "left-posterior-superior" if "space directions" in header else "RAS")
    letters = "".join(word[0] for word in space.split("-")).upper() if "-" in space else space.upper()
    return np.diag([-1 if letters[0] == "L" else 1, -1 if letters[1] == "P" else 1, 1, 1]) @ affine
