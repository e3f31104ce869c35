"""Reading outlines as class numbers, and writing predicted masks."""

import colorsys
import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin
from scipy import ndimage

from ..errors import FileError
from ..files import atomic_write
from .pictures import grey_values, open_picture

MAX_CLASS = 31
PALETTE = np.array(
    [(0, 0, 0), *(colorsys.hsv_to_rgb((0.14 + 0.382 * n) % 1, 0.9, 255) for n in range(255))], dtype=np.uint8
)
"""The colour of each class number."""

_GREY_TOLERANCE = 16
_BLURRED_LEVELS = 4
_EDGE_PX = 11
_JPEG_NOISE = 64
_WHITE_GROUND = 0.75
_SEAL = "sonoswitch-pixels"
_REMEDY = "Save it in black and white, or with class numbers (1, 2, ...) as its values or palette indices."


def read_outline(paths: Sequence[Path], shape: tuple[int, ...]) -> np.ndarray:
    """Read the union of an image's masks as (H, W) uint8 class numbers, or raise `FileError`."""
    union = np.zeros(shape, dtype=np.uint8)
    for path in paths:
        mask = _read_mask(path)
        if mask.shape != shape:
            sizes = f"{mask.shape[1]}x{mask.shape[0]} px but its image is {shape[1]}x{shape[0]}"
            raise FileError(path, f"the mask is {sizes}. Save it at the image's size.")
        np.maximum(union, mask, out=union)
    return union


def _read_mask(path: Path) -> np.ndarray:
    picture = open_picture(path)
    lossy = picture.format == "JPEG"
    if picture.mode not in ("P", "RGB", "RGBA", "LA"):
        return _classes_from_grey(path, grey_values(picture), lossy=lossy)
    rgba = np.asarray(picture.convert("RGBA"))
    alpha = rgba[..., 3]
    colour = rgba[..., :3] * (alpha[..., None] > 0)
    if np.ptp(colour, axis=-1).max() > _GREY_TOLERANCE * int(colour.max()) / 255:
        indices, is_black = np.asarray(picture), ~colour.any(axis=-1)
        if picture.mode != "P" or indices.max() > MAX_CLASS or indices[is_black].any():
            raise FileError(path, f"the mask is in colour, which names no class. {_REMEDY}")
        return indices
    is_black_ink = alpha.min() == 0 and not colour.any()  # Drawn on a transparent ground.
    return _classes_from_grey(path, alpha if is_black_ink else colour[..., 0], lossy=lossy)


def _classes_from_grey(path: Path, grey: np.ndarray, *, lossy: bool) -> np.ndarray:
    levels = np.unique(grey[grey != 0])
    top = levels.max(initial=0)
    if top <= MAX_CLASS and (levels > 0).all() and (levels % 1 == 0).all():
        if lossy and top:
            raise FileError(path, "JPEG does not keep class numbers. Save the mask as PNG.")
        return grey.astype(np.uint8)
    white = grey > top / 2
    if top not in (255, 65535) or (len(levels) > 1 and not _is_grey_only_at_edges(grey, white, lossy=lossy)):
        raise FileError(
            path, f"the mask's grey levels ({', '.join(map(str, levels[:5]))}) name no class. {_REMEDY}"
        )
    if np.concatenate([white[0], white[-1], white[:, 0], white[:, -1]]).mean() > _WHITE_GROUND:
        raise FileError(path, "the mask's ground is white, but white means lesion. Invert it.")
    return white.astype(np.uint8)


def _is_grey_only_at_edges(grey: np.ndarray, white: np.ndarray, *, lossy: bool) -> bool:
    """Tell a smoothed or compressed black-and-white mask from one whose greys are regions of their own."""
    if not lossy and len(np.unique(grey)) <= _BLURRED_LEVELS:
        return False
    error = np.abs(grey - white * float(grey.max()))
    edges = ndimage.maximum_filter(white, _EDGE_PX) != ndimage.minimum_filter(white, _EDGE_PX)
    return bool(error[~edges].max(initial=0) <= (_JPEG_NOISE if lossy else 0))


def write_mask(path: Path, mask: np.ndarray) -> None:
    """Write class numbers as a palette PNG, sealed so that `was_edited` can tell a later change."""
    picture = Image.fromarray(mask)
    picture.putpalette(PALETTE.tobytes())
    text = PngImagePlugin.PngInfo()
    text.add_text(_SEAL, _seal(picture))
    with atomic_write(path) as stream:
        picture.save(stream, "PNG", pnginfo=text, compress_level=3)


def was_edited(path: Path) -> bool:
    """Say whether the file at `path` holds anything but the pixels that `write_mask` put there."""
    picture = open_picture(path)
    return picture.info.get(_SEAL) != _seal(picture)


def _seal(picture: Image.Image) -> str:
    return hashlib.sha256(picture.tobytes()).hexdigest()
