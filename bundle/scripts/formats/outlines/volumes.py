"""Masks in NIfTI, NRRD and MetaImage files, 3D Slicer's segmentations among them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation

from ...errors import FileError
from ..orientation import stored_grid, turned
from ..scan import Scan
from ..volumes import VolumeScan, read_volume
from ..voxels import Volume
from .pictures import classes_from_grey
from .region import Region, numbered_regions

_SLICER_OFFSET = "Segmentation_ReferenceImageExtentOffset"
_VOXEL_TOLERANCE = 0.1


def volume_regions(path: Path, scan: Scan) -> Iterator[Region]:
    """Read a mask volume, laid on the image by the geometry of both."""
    volume = read_volume(path)
    segments = _slicer_segments(volume)
    volume = _on_frames(path, volume, scan, has_segments=bool(segments))
    if not segments:
        if (volume.voxels[1:] != volume.voxels[0]).any():
            raise FileError(path, "the mask has several channels. Save it as one label map.")
        for frame, numbers in enumerate(classes_from_grey(path, _on_image(path, 0, volume, scan))):
            yield from numbered_regions(frame, numbers)
    on_image = lru_cache(1)(lambda layer: _on_image(path, layer, volume, scan, may_be_cropped=True))
    for name, layer, value in segments:
        if not 0 <= layer < len(volume.voxels):
            raise FileError(path, f"its segment {name} is in layer {layer}, which it lacks. Save it again.")
        for frame, values in enumerate(on_image(layer)):
            yield Region(frame, name, values == value)


def _on_frames(path: Path, volume: Volume, scan: Scan, *, has_segments: bool) -> Volume:
    """Give a sequence's mask a slice for each frame of its image. Slicer leaves out those without one."""
    own, times = volume.times, scan.volume.times if isinstance(scan, VolumeScan) else ()
    if all(own) and all(times) and own and set(own) <= set(times) and len(set(times)) == len(times):
        voxels = np.zeros((*volume.voxels.shape[:3], scan.count), dtype=volume.voxels.dtype)
        voxels[..., [times.index(time) for time in own]] = volume.voxels
        return replace(volume, voxels=voxels)
    if has_segments and (own or times) and (count := volume.voxels.shape[3]) != scan.count:
        raise FileError(
            path,
            f"it does not say which {count} of its image's {scan.count} frames it outlines. "
            "Save it as a sequence with the image's index values.",
        )
    return volume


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
    path: Path, layer: int, volume: Volume, scan: Scan, *, may_be_cropped: bool = False
) -> np.ndarray:
    """Return one layer of a mask as the upright (frames, H, W) of its image."""
    voxels, grid = volume.voxels[layer], np.array(stored_grid([*scan.shape[::-1], scan.count], scan.turn))
    for to_image in _placements(volume, scan):
        if not np.isfinite(to_image).all() or np.isnan(turn := io_orientation(to_image)).any():
            continue
        shift = to_image @ inv_ornt_aff(turn, voxels.shape)
        laid, start = apply_orientation(voxels, turn), shift[:3, 3].round().astype(int)
        corners = np.diag(np.subtract(laid.shape, 1))
        drift = max(abs(shift[:3, :3] @ corners - corners).max(), abs(shift[:3, 3] - start).max())
        fits = (start >= 0).all() and (start + laid.shape <= grid).all()
        if drift < _VOXEL_TOLERANCE and fits and (may_be_cropped or (laid.shape == grid).all()):
            return turned(np.pad(laid, np.transpose([start, grid - start - laid.shape])), scan.turn).T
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
