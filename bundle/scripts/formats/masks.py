"""Reading outlines as class numbers, and writing predicted masks."""

import colorsys
import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from ..errors import FileError
from ..files import atomic_write
from .pictures import grey_values, open_picture

MAX_CLASS = 31
PALETTE = np.array(
    [(0, 0, 0), *(colorsys.hsv_to_rgb((0.14 + 0.382 * n) % 1, 0.9, 255) for n in range(255))], dtype=np.uint8
)
"""The colour of each class number."""

_GREY_TOLERANCE = 16
_BLURRED_LEVELS = 8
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
    if picture.mode not in ("P", "RGB", "RGBA", "LA"):
        return _classes_from_grey(path, grey_values(picture), lossy=picture.format == "JPEG")
    rgba = np.asarray(picture.convert("RGBA"))
    colour, alpha = rgba[..., :3], rgba[..., 3]
    if np.ptp(colour, axis=-1)[alpha > 0].max(initial=0) > _GREY_TOLERANCE:
        if picture.mode != "P" or np.asarray(picture).max() > MAX_CLASS:
            raise FileError(path, f"the mask is in colour, which names no class. {_REMEDY}")
        return np.asarray(picture)
    grey = colour[..., 0]
    if alpha.min() == 0:  # Drawn on a transparent ground, perhaps in black.
        grey = np.where(alpha > 0, grey, 0) if grey[alpha > 0].any() else alpha
    return _classes_from_grey(path, grey, lossy=picture.format == "JPEG")


def _classes_from_grey(path: Path, grey: np.ndarray, *, lossy: bool) -> np.ndarray:
    levels = np.unique(grey[grey != 0])
    top = levels.max(initial=0)
    if top <= MAX_CLASS and (levels > 0).all() and (levels % 1 == 0).all():
        if lossy and top:
            raise FileError(path, "JPEG does not keep class numbers. Save the mask as PNG.")
        return grey.astype(np.uint8)
    two_tone = len(levels) == 1 or len(levels) > _BLURRED_LEVELS or lossy
    if two_tone and top in (255, 65535):
        return (grey > top / 2).astype(np.uint8)
    raise FileError(
        path, f"the mask's grey levels ({', '.join(map(str, levels[:5]))}) name no class. {_REMEDY}"
    )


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
