"""The one rule that turns pixels of any depth and colour into a grey frame."""

import numpy as np
import numpy.typing as npt
from PIL import Image

from ..errors import UserError

_OVERSHOOT = 1.5


def as_frame(pixels: npt.ArrayLike, *, levels: tuple[float, float] | None = None) -> np.ndarray:
    """Turn (H, W) grey or (H, W, 3 or 4) colour pixels into (H, W) float32 grey in [0, 1].

    `levels` are the values of black and white. A cine or a volume passes those of all its frames.
    """
    values = checked_pixels(pixels)
    is_colour = values.ndim == 3
    black, white = levels or black_and_white(values)
    if is_colour and (black, white) == (0, 255):
        values = np.asarray(Image.fromarray(values.astype(np.uint8)).convert("L"))
    elif is_colour:
        values = values @ (0.299, 0.587, 0.114)
    return ((values.astype(np.float32) - np.float32(black)) / np.float32(white - black)).clip(0, 1)


def checked_pixels(pixels: npt.ArrayLike) -> np.ndarray:
    """Return (H, W) grey or (H, W, 3) colour numbers, or raise `UserError`."""
    values = np.asarray(pixels)
    is_colour = values.ndim == 3 and values.shape[2] in (3, 4)
    if not (values.ndim == 2 or is_colour) or not values.size or values.dtype.kind not in "uif":
        raise UserError(
            f"an image must be (H, W) or (H, W, 3 or 4) numbers, not {values.shape} {values.dtype}."
        )
    return values[..., :3] if is_colour else values


def black_and_white(values: np.ndarray) -> tuple[float, float]:
    """Return the values that stand for black and for white among these.

    Floats in [0, 1], or a resampling's overshoot of it, stay. For other values, white is the top of the
    smallest bit depth, from 8 up, that holds them, so that 12-bit data in a 16-bit file is not nearly black.
    Values below zero have no such scale, and are stretched from the lowest to the highest.
    """
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise UserError("its pixels must be finite. Replace NaN and infinity with 0.")
    if low < 0:
        return low, high if high > low else 0
    if values.dtype.kind == "f" and high <= _OVERSHOOT:
        return 0, 1
    return 0, max(255, 2 ** int(high).bit_length() - 1)
