"""NIfTI, NRRD and MetaImage files as upright scans, and masks written on their own grid."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from ..errors import FileError, reading
from .calibration import Calibration
from .grey import as_frame, black_and_white
from .metaimage import encode_metaimage, read_metaimage
from .nifti import encode_nifti, read_nifti
from .nrrd_files import encode_nrrd, read_nrrd
from .orientation import turned, turned_back, upright_turn
from .scan import Scan
from .voxels import Volume


class _Format(NamedTuple):
    read: Callable[[Path], Volume]
    encode: Callable[[np.ndarray, Volume, str], bytes]


SEGMENTATION_SUFFIXES = (".seq.seg.nrrd", ".seg.seq.nrrd", ".seg.nrrd")
"""How 3D Slicer's segmentations, and sequences of them, are named."""
_FORMATS = {
    ".nii.gz": _Format(read_nifti, partial(encode_nifti, is_compressed=True)),
    ".nii": _Format(read_nifti, encode_nifti),
    **dict.fromkeys([*SEGMENTATION_SUFFIXES, ".seq.nrrd", ".nrrd"], _Format(read_nrrd, encode_nrrd)),
    **dict.fromkeys([".mha", ".mhd"], _Format(read_metaimage, encode_metaimage)),
}
SUFFIXES = tuple(_FORMATS)


class VolumeScan(Scan):
    """A sweep or a sequence: one frame for each step along the third axis, once it is upright."""

    def __init__(self, path: Path) -> None:
        self.volume = volume = read_volume(path)
        if len(volume.voxels) not in (1, 3, 4):
            raise FileError(path, f"it has {len(volume.voxels)} channels. Export it as grey or RGB.")
        with reading(path):
            self.affine = volume.affine
            self.turn = upright_turn(volume.affine, volume.voxels.shape[1:], is_sequence=bool(volume.times))
            self._slices = turned(np.moveaxis(volume.voxels[:3], 0, -1), self.turn).transpose(2, 1, 0, 3)
            super().__init__(path, self._slices.shape[1:3], len(self._slices))
            steps = np.linalg.norm(volume.affine[:3, :3], axis=0)
            column_mm, row_mm, slice_mm = steps[np.argsort(self.turn, axis=0)[:, 0]] if self.turn else steps
            self.calibration = Calibration.uniform([row_mm, column_mm], may_be_picture=slice_mm == 1)
            self._levels = black_and_white(lambda: self._slices)

    @property
    def is_cine(self) -> bool:
        """Whether its third axis is time."""
        return super().is_cine and bool(self.volume.times)

    @property
    def mask_suffix(self) -> str:
        """That of its own format. A result is one file, so a `.mhd` header's is a `.mha`."""
        return _suffix(self.path).replace(".mhd", ".mha")

    def as_stored(self, masks: np.ndarray) -> np.ndarray:
        """Lay (frames, H, W) masks as the file has its (slices, rows, columns)."""
        return turned_back(masks.T, self.turn).T

    def _decode(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        for index in indices:
            pixels = self._slices[index]
            pixels = pixels[..., 0] if pixels.shape[-1] == 1 else pixels
            with reading(self.path):
                frame = as_frame(np.ascontiguousarray(pixels), levels=self._levels)
            yield frame


def read_volume(path: Path) -> Volume:
    """Read a NIfTI, NRRD or MetaImage file as it is stored, or raise `FileError`."""
    with reading(path):
        volume = _FORMATS[_suffix(path)].read(path)
    if volume.voxels.dtype.kind not in "uif":
        raise FileError(path, f"its voxels are of the type {volume.voxels.dtype}. Export it as grey or RGB.")
    return volume


def write_like(stream: IO[bytes], masks: np.ndarray, source: VolumeScan, *, note: str) -> None:
    """Write class numbers, laid `as_stored`, in the source's format, shape and geometry."""
    volume = source.volume
    stream.write(_FORMATS[_suffix(source.path)].encode(masks.T.reshape(volume.shape), volume, note))


def _suffix(path: Path) -> str:
    return next(suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix))
