"""NIfTI files."""

import gzip
import math
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.volumeutils import apply_read_scaling
from numpy.lib.recfunctions import structured_to_unstructured

from ..errors import FileError
from .voxels import MM_PER_UNIT, Volume, grid_of, read_voxel_bytes

_GEOMETRY = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)


def read_nifti(path: Path) -> Volume:
    """Read a `.nii` or `.nii.gz` file."""
    try:
        image: Any = nibabel.load(path, mmap=False)
    except nibabel.filebasedimages.ImageFileError:
        raise FileError(path, "it is empty, cut short or not NIfTI. Export or copy it again.") from None
    shape, layers = tuple(map(int, image.shape)), 1
    # The fifth axis holds the components of a voxel, which is where ITK puts colours.
    if len(shape) == 5 and shape[4] != 1 and (image.header["intent_code"] or shape[4] in (3, 4)):
        shape, layers = shape[: 3 if shape[3] == 1 else 4], shape[4]
    grid = grid_of(path, shape, layers)
    voxels = np.moveaxis(_voxels(path, image.dataobj, grid, layers), -1, 0)
    affine = np.diag([*[MM_PER_UNIT.get(image.header.get_xyzt_units()[0], 1)] * 3, 1]) @ image.affine
    if not (image.header["qform_code"] or image.header["sform_code"]):  # nibabel would invent a flip.
        affine = np.diag([*np.linalg.norm(affine[:3, :3], axis=0), 1])
    return Volume(
        voxels=np.moveaxis(structured_to_unstructured(voxels[0]), -1, 0) if voxels.dtype.names else voxels,
        affine=affine,
        header=image.header,
        shape=shape,
        note=image.header["descrip"].item().decode(errors="replace"),
    )


def encode_nifti(voxels: np.ndarray, like: Volume, note: str, *, is_compressed: bool = False) -> bytes:
    """Return a file of voxels that have the shape of `like`, with its geometry."""
    is_second = isinstance(like.header, nibabel.Nifti2Header)
    image = (nibabel.Nifti2Image if is_second else nibabel.Nifti1Image)(voxels, None)
    for name in _GEOMETRY:
        image.header[name] = like.header[name]
    image.header["descrip"] = note
    return gzip.compress(image.to_bytes(), 3, mtime=0) if is_compressed else image.to_bytes()


def _voxels(path: Path, proxy: ArrayProxy, grid: tuple[int, ...], layers: int) -> np.ndarray:
    with (gzip.open if path.name.lower().endswith(".gz") else open)(path, "rb") as stream:
        stream.seek(proxy.offset)
        data = read_voxel_bytes(stream, layers * math.prod(grid) * proxy.dtype.itemsize, grid)
    stored = np.frombuffer(data, dtype=proxy.dtype).reshape((*grid, layers), order="F")
    return apply_read_scaling(stored, proxy.slope, proxy.inter)
