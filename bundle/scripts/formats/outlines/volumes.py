"""Masks in NIfTI and NRRD files, 3D Slicer's segmentations among them."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation

from ...errors import FileError
from ..scan import Scan
from ..volumes import Volume, read_volume
from .pictures import classes_from_grey
from .region import Region, numbered_regions

_SLICER_OFFSET = "Segmentation_ReferenceImageExtentOffset"
_VOXEL_TOLERANCE = 0.1


def volume_regions(path: Path, scan: Scan) -> Iterator[Region]:
    """Read a mask volume, laid on the image by the geometry of both."""
    volume = read_volume(path)
    segments = _slicer_segments(volume)
    layers = [_on_image(path, layer, volume, scan, may_be_cropped=bool(segments)) for layer in volume.voxels]
    if not segments and len(layers) > 1:
        raise FileError(path, "the mask has several channels. Save it as one label map.")
    if not segments:
        for frame, numbers in enumerate(classes_from_grey(path, layers[0])):
            yield from numbered_regions(frame, numbers)
    for name, layer, value in segments:
        for frame, values in enumerate(layers[layer]):
            yield Region(frame, name, values == value)


def _slicer_segments(volume: Volume) -> list[tuple[str, int, int]]:
    """Return each segment's name, layer and value. Old files give each segment a layer of its own."""
    fields = volume.header if isinstance(volume.header, dict) else {}
    numbers = sorted({int(match[1]) for name in fields if (match := re.fullmatch(r"Segment(\d+)_\w+", name))})
    return [
        (
            fields.get(f"Segment{n}_Name", f"Segment_{n + 1}"),
            int(fields.get(f"Segment{n}_Layer", n if len(volume.voxels) > 1 else 0)),
            int(fields.get(f"Segment{n}_LabelValue", 1)),
        )
        for n in numbers
    ]


def _on_image(
    path: Path, voxels: np.ndarray, volume: Volume, scan: Scan, *, may_be_cropped: bool
) -> np.ndarray:
    """Return a mask's (columns, rows, slices) voxels as the (frames, H, W) of its image."""
    grid = np.array([*scan.shape[::-1], scan.count])
    for to_image in _placements(volume, scan):
        turn = io_orientation(to_image)
        shift = to_image @ inv_ornt_aff(turn, voxels.shape)
        turned, start = apply_orientation(voxels, turn), shift[:3, 3].round().astype(int)
        corners = np.diag(np.subtract(turned.shape, 1))
        drift = max(abs(shift[:3, :3] @ corners - corners).max(), abs(shift[:3, 3] - start).max())
        fits = (start >= 0).all() and (start + turned.shape <= grid).all()
        if drift < _VOXEL_TOLERANCE and fits and (may_be_cropped or (turned.shape == grid).all()):
            return np.pad(turned, np.transpose([start, grid - start - turned.shape])).T
    sizes = f"{'x'.join(map(str, voxels.shape))} voxels, the image {'x'.join(map(str, grid))}"
    raise FileError(
        path,
        f"the mask is not on its image's grid (it has {sizes}). Export it with the image as its reference.",
    )


def _placements(volume: Volume, scan: Scan) -> Iterator[np.ndarray]:
    """Yield the ways from the mask's voxels to the image's, the most trustworthy first."""
    if scan.affine is not None and _has_geometry(scan.affine):
        yield np.linalg.pinv(scan.affine) @ volume.affine
        if _has_geometry(volume.affine):
            return
    if isinstance(volume.header, dict) and _SLICER_OFFSET in volume.header:
        shifted = np.eye(4)
        shifted[:3, 3] = volume.header[_SLICER_OFFSET].split()
        yield shifted
    # ITK lays a picture along L and P from the origin; a mask of it may have been turned since.
    sides = np.linalg.norm(volume.affine[:3, :3], axis=1) * (-1, -1, 1)
    base = np.diag([*sides, 1]) if scan.affine is None else scan.affine
    yield np.linalg.pinv(base) @ volume.affine
    yield np.eye(4)


def _has_geometry(affine: np.ndarray) -> bool:
    return not np.allclose(affine, np.eye(4))
