"""Reading picture files as grey frames."""

import warnings
from os import PathLike
from pathlib import Path

import numpy as np
import numpy.typing as npt
from PIL import Image, ImageOps, UnidentifiedImageError

from ..errors import FileError, UserError

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
MAX_PIXELS = 50_000_000
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF")
_OVERSHOOT = 1.5
_DEEP_MODES = ("I", "F")


def open_picture(path: Path) -> Image.Image:
    """Decode a picture and turn it upright, or raise `FileError`."""
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=_FORMATS) as picture,
        ):
            if picture.width * picture.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if picture.format != "MPO" and getattr(picture, "n_frames", 1) > 1:
                raise FileError(path, "it holds several frames. Export each as a picture of its own.")
            if picture.mode == "LAB":
                raise FileError(path, "its colours are in Lab. Export it as RGB or grey.")
            picture.load()
            ImageOps.exif_transpose(picture, in_place=True)
            return picture
    except Image.DecompressionBombError:
        raise FileError(path, f"it is over the limit of {MAX_PIXELS:,} pixels. Shrink it.") from None
    except UnidentifiedImageError:
        raise FileError(path, "it is empty or not a picture. Export it again.") from None
    except (OSError, SyntaxError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise FileError(path, f"it cannot be read ({reason}). Export or copy it again.") from None


def grey_values(picture: Image.Image) -> np.ndarray:
    """Return a picture's (H, W) brightness in its own bit depth."""
    if picture.mode.startswith(_DEEP_MODES):
        return np.asarray(picture)
    return np.asarray((picture.convert("RGBA") if picture.mode == "P" else picture).convert("L"))


def read_frame(path: Path) -> np.ndarray:
    """Read a picture as (H, W) float32 grey in [0, 1], or raise `FileError`."""
    values = grey_values(open_picture(path))
    try:
        return as_frame(values)
    except UserError as error:
        raise FileError(path, str(error)) from None


def load_frame(source: str | PathLike[str] | npt.ArrayLike) -> np.ndarray:
    """Return the frame of a picture's path, or of its pixels."""
    return read_frame(Path(source)) if isinstance(source, str | PathLike) else as_frame(source)


def as_frame(pixels: npt.ArrayLike) -> np.ndarray:
    """Turn (H, W) grey or (H, W, 3 or 4) colour pixels into (H, W) float32 grey in [0, 1].

    Floats in [0, 1], or a resampling's overshoot of it, stay. Others are divided by the top of the
    smallest bit depth, from 8 up, that holds them, so that 12-bit data in a 16-bit file is not nearly black.
    """
    values = np.asarray(pixels)
    is_colour = values.ndim == 3 and values.shape[2] in (3, 4)
    if not (values.ndim == 2 or is_colour) or not values.size or values.dtype.kind not in "uif":
        raise UserError(
            f"an image must be (H, W) or (H, W, 3 or 4) numbers, not {values.shape} {values.dtype}."
        )
    values = values[..., :3] if is_colour else values
    low, high = values.min(), values.max()
    if not 0 <= low <= high < np.inf:
        raise UserError("its pixels must be finite and not negative. Scale them to 0..255.")
    is_unit = values.dtype.kind == "f" and high <= _OVERSHOOT
    top = 1 if is_unit else max(255, 2 ** int(high).bit_length() - 1)
    if is_colour and top == 255:
        values = grey_values(Image.fromarray(values.astype(np.uint8)))  # As a colour file would give.
    elif is_colour:
        values = values @ (0.299, 0.587, 0.114)
    return np.minimum(values.astype(np.float32) / np.float32(top), 1)
