"""NIfTI and NRRD files: their voxels, their geometry, and masks written on the same grid."""

import gzip
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import nibabel
import nrrd
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from ..errors import FileError, reading
from .calibration import Calibration
from .grey import as_frame, black_and_white
from .scan import Scan, check_size

SUFFIXES = (".nii.gz", ".nii", ".nrrd")
MAX_VOXELS = 1_000_000_000

_NIFTI_GEOMETRY = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)
_NRRD_NOTE = "sonoswitch"
_NRRD_GEOMETRY = ("space", "space dimension", "space origin", "space units")
_NRRD_AXIS_FIELDS = ("space directions", "spacings")
_NRRD_GRID_KINDS = ("domain", "space", "time", "none", "???")
_MM_PER_UNIT = {"meter": 1000, "micron": 0.001, "m": 1000, "cm": 10, "um": 0.001}


@dataclass(frozen=True, kw_only=True)
class Volume:
    """A whole file in memory.

    Attributes:
        voxels: (layers, columns, rows, slices). The layers are colours, or a segmentation's layers.
        affine: From (column, row, slice) to RAS millimetres. The identity if the file states no geometry.
        header: A NIfTI header, or the fields of a NRRD one for its grid's axes.
        shape: The grid's shape in the file, which may have fewer or more axes than three.
        note: Free text in the header.
    """

    voxels: np.ndarray
    affine: np.ndarray
    header: Any
    shape: tuple[int, ...]
    note: str


class VolumeScan(Scan):
    """A sweep: one frame for each step along the third axis."""

    def __init__(self, path: Path) -> None:
        self.volume = read_volume(path)
        layers, columns, rows, slices = self.volume.voxels.shape
        if layers not in (1, 3, 4):
            raise FileError(path, f"it has {layers} channels. Export it as grey or RGB.")
        super().__init__(path, (rows, columns), slices)
        self.affine = self.volume.affine
        self.calibration = Calibration.uniform(np.linalg.norm(self.affine[:3, 1::-1], axis=0).tolist())
        with reading(path):
            self._levels = black_and_white(self.volume.voxels[:3])

    def _decode(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        for index in indices:
            pixels = self.volume.voxels[..., index].T
            pixels = pixels[..., 0] if pixels.shape[-1] == 1 else pixels
            with reading(self.path):
                frame = as_frame(np.ascontiguousarray(pixels), levels=self._levels)
            yield frame


def read_volume(path: Path) -> Volume:
    """Read a NIfTI or NRRD file, or raise `FileError`."""
    with reading(path):
        return _read_nrrd(path) if path.name.lower().endswith(".nrrd") else _read_nifti(path)


def write_like(stream: IO[bytes], masks: np.ndarray, source: VolumeScan, *, note: str) -> None:
    """Write (slices, rows, columns) class numbers in the source's format, shape and geometry."""
    voxels, header = masks.T.reshape(source.volume.shape), source.volume.header
    if isinstance(header, dict):
        kept = {name: header[name] for name in _NRRD_GEOMETRY + _NRRD_AXIS_FIELDS if name in header}
        nrrd.write(stream, voxels, kept | {_NRRD_NOTE: note}, compression_level=3)
        return
    image = (nibabel.Nifti2Image if isinstance(header, nibabel.Nifti2Header) else nibabel.Nifti1Image)(
        voxels, None
    )
    for name in _NIFTI_GEOMETRY:
        image.header[name] = header[name]
    image.header["descrip"] = note
    is_compressed = source.path.name.lower().endswith(".gz")
    stream.write(gzip.compress(image.to_bytes(), 3, mtime=0) if is_compressed else image.to_bytes())


def _read_nifti(path: Path) -> Volume:
    image: Any = nibabel.load(path, mmap=False)
    grid = _grid(path, image.shape)
    voxels = np.asarray(image.dataobj).reshape(grid)
    affine = np.diag([*[_MM_PER_UNIT.get(image.header.get_xyzt_units()[0], 1)] * 3, 1]) @ image.affine
    if not (image.header["qform_code"] or image.header["sform_code"]):  # nibabel would invent a flip.
        affine = np.diag([*np.linalg.norm(affine[:3, :3], axis=0), 1])
    return Volume(
        voxels=np.moveaxis(structured_to_unstructured(voxels), -1, 0) if voxels.dtype.names else voxels[None],
        affine=affine,
        header=image.header,
        shape=image.shape,
        note=image.header["descrip"].item().decode(errors="replace"),
    )


def _read_nrrd(path: Path) -> Volume:
    with path.open("rb") as stream:
        header = nrrd.read_header(stream)
        if "data file" in header or "datafile" in header:
            raise FileError(path, "its voxels are in another file. Save it as one .nrrd file.")
        sizes = header["sizes"].tolist()
        kinds = header.get("kinds", ["domain"] * len(sizes))
        axes = [axis for axis, kind in enumerate(kinds) if kind in _NRRD_GRID_KINDS]
        if len(axes) == 2 and "list" in kinds[2:]:  # A sequence of 2D frames.
            axes = [0, 1, 2]
        shape = tuple(sizes[axis] for axis in axes)
        grid = _grid(path, shape, layers=math.prod(sizes) // max(math.prod(shape), 1))
        voxels = np.moveaxis(nrrd.read_data(header, stream), axes, range(-len(axes), 0)).reshape(-1, *grid)
    header |= {name: np.array(header[name])[axes] for name in _NRRD_AXIS_FIELDS if name in header}
    return Volume(
        voxels=voxels,
        affine=_nrrd_affine(header),
        header=header,
        shape=shape,
        note=header.get(_NRRD_NOTE, ""),
    )


def _nrrd_affine(header: dict[str, Any]) -> np.ndarray:
    affine = np.eye(4)
    steps = header.get("space directions", np.diag(header.get("spacings", [1.0])))[:3, :3].T
    origin = header.get("space origin", [])[:3]
    placed = affine[: steps.shape[0], : steps.shape[1]]
    np.copyto(placed, steps, where=np.isfinite(steps))
    affine[: len(origin), 3] = origin
    affine[:3] *= _MM_PER_UNIT.get(header.get("space units", ["mm"])[0], 1)
    space = header.get("space", "left-posterior-superior" if "space directions" in header else "RAS")
    letters = "".join(word[0] for word in space.split("-")).upper() if "-" in space else space.upper()
    return np.diag([-1 if letters[0] == "L" else 1, -1 if letters[1] == "P" else 1, 1, 1]) @ affine


def _grid(path: Path, shape: Sequence[int], layers: int = 1) -> tuple[int, ...]:
    """Return (columns, rows, slices) for a shape whose later axes are all of length one but one."""
    later = [size for size in shape[2:] if size != 1] or [1]
    if len(shape) < 2 or len(later) > 1:
        raise FileError(path, f"its shape is {tuple(shape)}. Export a 2D image or one 3D volume to a file.")
    check_size(path, shape[:2], later[0])
    if layers * math.prod(shape) > MAX_VOXELS:
        raise FileError(path, f"it is over the limit of {MAX_VOXELS:,} voxels. Export it in parts.")
    return shape[0], shape[1], later[0]
