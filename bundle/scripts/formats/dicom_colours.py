"""DICOM's colour models. Converters often leave a stale one in the header, so the samples have a say.

Most of an ultrasound frame is grey or black, and it is so only when its samples are read the right way.
"""

from typing import NamedTuple

import numpy as np
from pydicom import Dataset
from pydicom.pixels import apply_color_lut, convert_color_space

from ..errors import UserError

_GREY_MODELS = ("MONOCHROME1", "MONOCHROME2", "PALETTE COLOR")
_COLOUR_MODELS = ("RGB", "YBR_FULL", "YBR_FULL_422", "YBR_PARTIAL_422", "YBR_ICT", "YBR_RCT")
_STEP = 5  # Between the rows or columns that are looked at.
_GREY_TOLERANCE = 4
_TEXTURED_SHARE, _TELLING_SHARE, _SURE_SHARE = 0.05, 0.25, 0.9
_TELLING_RATIO, _PLANES_RATIO, _NOISE_RATIO = 10, 3, 1.25
_TINT_LEVELS = 32
_PARTIAL_BLACK, _PARTIAL_WHITE = 16, 235
_CHANNELS = ("Red", "Green", "Blue")
_DISCRETE, _LINEAR, _INDIRECT = range(3)
_MAX_ENTRIES = 2**20


class _Look(NamedTuple):
    """The shares of pixels that are coloured and unlike the next, and the mean step between rows."""

    coloured: float
    textured: float
    roughness: float

    @classmethod
    def of(cls, pixels: np.ndarray) -> _Look:
        red, green, blue = np.moveaxis(pixels[::_STEP], -1, 0).astype(np.int16)
        below = pixels[1::_STEP, :, 0]
        return cls(
            coloured=((red != green) | (red != blue)).mean(),
            textured=(red != np.roll(red, 1, axis=1)).mean(),
            roughness=abs(red[: len(below)] - below).sum() / red.size,
        )


def check_colour_model(header: Dataset) -> None:
    """Raise `UserError` unless the colour model is known, and has as many samples as the header says."""
    model, samples = header.PhotometricInterpretation, header.SamplesPerPixel
    if model not in (*_GREY_MODELS, *_COLOUR_MODELS):
        raise UserError(f"its colour model, {model}, is not read. Export it as RGB or MONOCHROME2.")
    if samples not in (1, 3) or (samples == 3 and model == "PALETTE COLOR"):
        raise UserError(f"its header gives {samples} samples to a pixel of {model}. Export it again.")


def as_rgb_or_grey(pixels: np.ndarray, model: str) -> np.ndarray:
    """Turn a frame's samples, said to be in this colour model, into (H, W, 3) RGB or (H, W) grey."""
    if pixels.ndim == 2:
        return pixels
    is_ybr = model.startswith(("YBR_FULL", "YBR_PARTIAL"))
    if pixels.dtype != np.uint8:
        return pixels[..., 0] if is_ybr else pixels
    if not _is_ybr(pixels, is_stated=is_ybr):
        return pixels
    if model.startswith("YBR_PARTIAL") and _is_partial(luma := pixels[..., 0]):
        stretched = (luma - np.float32(_PARTIAL_BLACK)) * (255 / (_PARTIAL_WHITE - _PARTIAL_BLACK))
        return stretched.round().clip(0, 255).astype(np.uint8)
    return convert_color_space(pixels, "YBR_FULL", "RGB")


def in_true_planes(pixels: np.ndarray, *, is_planar: bool) -> np.ndarray:
    """Return (H, W, 3) samples as read or, if that shows it to be wrong, by the other PlanarConfiguration."""
    if is_planar:
        other = pixels.transpose(2, 0, 1).reshape(pixels.shape)
    else:
        other = pixels.reshape(3, *pixels.shape[:2]).transpose(1, 2, 0)
    stated, found = _Look.of(pixels), _Look.of(other)
    # Flat or striped colours turn grey too when they are read the wrong way, but not into a textured picture.
    is_picture = found.roughness < _NOISE_RATIO * stated.roughness
    is_grey = min(stated.coloured, found.textured) > max(_TEXTURED_SHARE, _PLANES_RATIO * found.coloured)
    return np.ascontiguousarray(other) if is_picture and is_grey else pixels


def read_palette(header: Dataset, *, is_little_endian: bool) -> tuple[int, np.ndarray]:
    """Return the first pixel value that a palette maps, and its (entries, 3) uint8 colours."""
    if "RedPaletteColorLookupTableDescriptor" not in header:
        raise UserError("its header says PALETTE COLOR, but has no palette. Export it again.")
    count, first, depth = header.RedPaletteColorLookupTableDescriptor
    count = count % 2**16 or 2**16
    if "RedPaletteColorLookupTableData" in header:
        tables = [header[f"{channel}PaletteColorLookupTableData"].value for channel in _CHANNELS]
        colours = np.column_stack([_entries(table, count, is_little_endian) for table in tables])
    elif depth == 8 and count > 256:  # pydicom would hold the indices in eight bits too.
        raise UserError("its segmented palette has 8-bit entries for 16-bit pixels. Export it as RGB.")
    else:
        word = np.dtype(np.uint8 if depth == 8 else "<u2" if is_little_endian else ">u2")
        for channel in (*_CHANNELS, "Alpha"):
            table = header.get(f"Segmented{channel}PaletteColorLookupTableData") or b""
            _check_segments(np.frombuffer(table, dtype=word))
        colours = apply_color_lut(np.arange(first, first + count), header)[:, :3]
    bits = int(colours.max()).bit_length()  # Entries of 16 bits may use only the lower 8 or 12.
    return first, (colours >> (8 if bits > 12 else max(bits - 8, 0))).astype(np.uint8)


def _entries(table: bytes, count: int, is_little_endian: bool) -> np.ndarray:
    if len(table) not in (count, count + count % 2, 2 * count):
        raise UserError(f"its palette has {len(table):,} bytes for {count:,} entries. Export it again.")
    if len(table) < 2 * count and is_little_endian:
        return np.frombuffer(table, dtype=np.uint8)[:count]
    words = np.frombuffer(table, dtype="<u2" if is_little_endian else ">u2").astype("<u2")
    return words if len(words) == count else words.view(np.uint8)[:count]


def _check_segments(words: np.ndarray) -> None:
    """Refuse a few bytes that pydicom would expand without bound (PS3.3 C.7.9.2)."""
    place, entries = 0, 0
    while place + 1 < len(words):
        kind, length = words[place : place + 2].tolist()
        entries += entries if kind == _INDIRECT else length  # At most, it copies all that came before.
        place += 2 + {_DISCRETE: length, _LINEAR: 1}.get(kind, 4 // words.itemsize)
        if entries > _MAX_ENTRIES:
            raise UserError("its segmented palette is damaged, or too long. Export it as RGB.")


def _is_ybr(pixels: np.ndarray, *, is_stated: bool) -> bool:
    first, second, third = np.moveaxis(pixels[::_STEP, ::_STEP], -1, 0).astype(np.int16)
    grey_as_rgb = np.maximum(abs(first - second), abs(first - third)) <= _GREY_TOLERANCE
    grey_as_ybr = np.maximum(abs(second - 128), abs(third - 128)) <= _GREY_TOLERANCE
    stated, other = (grey_as_ybr, grey_as_rgb) if is_stated else (grey_as_rgb, grey_as_ybr)
    telling = other & ~stated
    if telling.mean() <= max(_TELLING_SHARE, _TELLING_RATIO * (stated & ~other).mean()):
        return is_stated
    # A tinted scan passes through the other model's grey in one narrow band of brightness, far from black.
    is_tint = first[telling].min() > _TINT_LEVELS > np.ptp(first[telling]) and other.mean() < _SURE_SHARE
    return is_stated == bool(is_tint)


def _is_partial(luma: np.ndarray) -> bool:
    """Many JPEG encoders use the full range anyway. More pixels then lie past its ends than at them."""
    past_ends = np.maximum(_PARTIAL_BLACK - luma.astype(np.int16), luma.astype(np.int16) - _PARTIAL_WHITE)
    return bool(np.count_nonzero(past_ends > 2) <= np.count_nonzero(abs(past_ends) <= 2))
