"""The one rule that turns pixels of any depth and colour into a grey frame."""

from collections.abc import Callable, Iterable

import numpy as np
import numpy.typing as npt
from PIL import Image

from ..errors import UserError

_OVERSHOOT = 1.5
_MAX_DEPTH = 65
_HOT_SHARES = (0, 0.002, 0.002, 0.05)
"""How many of the pixels that are not black may be hot, by the number of unused bits below them."""


def as_frame(pixels: npt.ArrayLike, *, levels: tuple[float, float] | None = None) -> np.ndarray:
    """Turn (H, W) grey or (H, W, 3 or 4) colour pixels into (H, W) float32 grey in [0, 1].

    `levels` are the values of black and white. A cine or a volume passes those of all its frames.
    """
    values = checked_pixels(pixels)
    is_colour = values.ndim == 3
    black, white = levels or black_and_white(lambda: [values])
    if is_colour and (black, white) == (0, 255):
        values = np.asarray(Image.fromarray(values.clip(0, np.uint8(255)).astype(np.uint8)).convert("L"))
    elif is_colour:
        values = values @ (0.299, 0.587, 0.114)
    span = max(np.float32(white - black), np.finfo(np.float32).tiny)
    return ((values.astype(np.float32) - np.float32(black)) / span).clip(0, 1)


def checked_pixels(pixels: npt.ArrayLike) -> np.ndarray:
    """Return (H, W) grey or (H, W, 3) colour numbers, or raise `UserError`."""
    values = np.asarray(pixels)
    is_colour = values.ndim == 3 and values.shape[2] in (3, 4)
    if not (values.ndim == 2 or is_colour) or not values.size or values.dtype.kind not in "uif":
        raise UserError(
            f"an image must be (H, W) or (H, W, 3 or 4) numbers, not {values.shape} {values.dtype}."
        )
    return values[..., :3] if is_colour else values


def black_and_white(frames: Callable[[], Iterable[np.ndarray]]) -> tuple[float, float]:
    """Return the values that stand for black and for white among all that `frames` gives, each time alike.

    Floats in [0, 1], or a resampling's overshoot of it, stay. For other values, white is the top of the
    smallest bit depth, from 8 up, that holds them, so that 12-bit data in a 16-bit file is not nearly black.
    Values below zero have no such scale, and are stretched from the lowest to the highest. Hot pixels, which
    lie far beyond all the others, do not count.
    """
    ends, depths, is_float = [], np.zeros(_MAX_DEPTH, dtype=np.int64), False
    for values in frames():
        if values.dtype == np.uint8:
            return 0, 255
        ends += [float(values.min()), float(values.max())]
        if not (np.abs(ends[-2:]) < 2.0**_MAX_DEPTH).all():
            raise UserError("its pixels must be finite, and not huge. Replace NaN and infinity with 0.")
        depths += _depths(values, max(map(abs, ends[-2:])))
        is_float = values.dtype.kind == "f"
    if limit := _hot_limit(depths, is_float=is_float):
        kept = (values[abs(values.astype(np.float64)) < limit] for values in frames())
        ends = [float(end) for values in kept if values.size for end in (values.min(), values.max())]
    low, high = min(ends), max(ends)
    if low < 0:
        return low, high if high > low else 0
    if is_float and high <= _OVERSHOOT:
        return 0, 1
    return 0, max(255, 2 ** int(high).bit_length() - 1)


def _depths(values: np.ndarray, largest: float) -> np.ndarray:
    """Count the values that are not 0 by the number of bits that they need."""
    if largest < 2:  # Every frame that is already grey comes this way.
        return np.count_nonzero(values != 0) * (np.arange(_MAX_DEPTH) == 1)
    return np.bincount(np.frexp(values[values != 0])[1].clip(1, _MAX_DEPTH - 1), minlength=_MAX_DEPTH)


def _hot_limit(depths: np.ndarray, *, is_float: bool) -> float | None:
    """Return the size from which values are hot, if some are, given how many need each number of bits."""
    for depth in [1] * is_float + list(range(8, int(np.flatnonzero(depths).max(initial=0)))):
        beyond = depths[depth + 1 :]
        if (
            beyond.any()
            and beyond.sum() <= _HOT_SHARES[min(int(np.flatnonzero(beyond)[0]), 3)] * depths.sum()
        ):
            return 2.0**depth
    return None
