"""How the two hosts of an exported bundle, MONAI Label and MONAI Deploy, give an image and want its mask.

Both lay a volume as (columns, rows, slices), and both read the mask's geometry from the image's metadata.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.data.utils import to_affine_nd
from monai.transforms import LoadImage, MapTransform

from ..errors import UserError
from ..formats.grey import as_frame
from ..formats.orientation import Turn, turned, turned_back, upright_turn

LAYOUT = "layout"
"""The key under which a `Layout` travels from the preprocessing to the postprocessing."""

_VOLUME_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".mha")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The way back from an upright mask to the host.

    Attributes:
        meta: What the host expects to find in the image's metadata.
        turn: What made a volume upright.
        is_flat: The image came as (H, W), and its mask leaves so.
        is_reviewed: The host shows each mask to a person.
    """

    meta: Mapping[str, Any]
    turn: Turn | None = None
    is_flat: bool = False
    is_reviewed: bool = False

    def laid_out(self, mask: np.ndarray) -> MetaTensor:
        """Turn (1, H, W) class numbers into the host's."""
        laid = mask if self.is_flat else turned_back(mask.T, self.turn)[None]
        return MetaTensor(torch.from_numpy(laid.astype(np.uint8)))


class FromHostd(MapTransform):
    """Turns MONAI Label's path, or MONAI Deploy's pixels, into an upright (1, H, W) grey tensor in [0, 1]."""

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        (key,), read = self.keys, dict(data)
        if isinstance(source := data[key], torch.Tensor):
            pixels, read[LAYOUT] = _from_deploy(MetaTensor(source))
        else:
            pixels, read[LAYOUT] = _from_label(Path(source))
            if not str(source).lower().endswith(_VOLUME_SUFFIXES):  # Or a JPEG's mask would be a lossy JPEG.
                read["result_extension"] = data.get("result_extension") or ".nrrd"
        return read | {key: MetaTensor(torch.from_numpy(as_frame(pixels))[None])}


def _from_label(path: Path) -> tuple[np.ndarray, Layout]:
    image = LoadImage("ITKReader", image_only=True, dtype=None, ensure_channel_first=True)(path)
    voxels = np.moveaxis(image.numpy().reshape(*image.shape[:3], -1), 0, -1)
    affine = to_affine_nd(3, np.asarray(image.affine))
    turn = upright_turn(affine, voxels.shape[:3]) if path.name.lower().endswith(_VOLUME_SUFFIXES) else None
    pixels = _only_frame(turned(voxels, turn).swapaxes(0, 2))
    return pixels, Layout(meta={"original_affine": affine}, turn=turn, is_reviewed=True)


def _from_deploy(image: MetaTensor) -> tuple[np.ndarray, Layout]:
    """Deploy swaps a DICOM series' axes only if it knows the pixel spacing, and passes an array as it is."""
    pixels, is_swapped = image.cpu().numpy(), image.meta.get("original_channel_dim") == "no_channel"
    if pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4) and not is_swapped):
        return pixels, Layout(meta=dict(image.meta), is_flat=True)
    frames = pixels.swapaxes(0, 2) if is_swapped or pixels.shape[2] == 1 else pixels
    return _only_frame(frames), Layout(meta=dict(image.meta))


def _only_frame(frames: np.ndarray) -> np.ndarray:
    if len(frames) != 1:
        raise UserError(f"The image has {len(frames)} frames. Give one still at a time.")
    return frames[0, ..., 0] if frames.shape[3:] in ((1,), (2,)) else frames[0]
