"""Mask pictures in any mode: black and white, class numbers, palette indices or colours."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage

from ...errors import FileError
from ..pictures import grey_values, open_picture
from ..scan import Scan
from .region import MAX_CLASS, Region, check_shape, numbered_regions

_GREY_TOLERANCE = 16
_BLURRED_LEVELS = 4
_EDGE_PX = 11
_JPEG_NOISE = 64
_GROUND_SHARE = 0.75
_REMEDY = "Save it in black and white, in flat colours, or with class numbers (1, 2, ...) as its values."


def picture_regions(path: Path, scan: Scan, frame: int) -> Iterator[Region]:
    """Read a mask picture as the outline of one frame."""
    picture = open_picture(path)
    check_shape(path, (picture.height, picture.width), scan)
    lossy = picture.format == "JPEG"
    if picture.mode not in ("P", "RGB", "RGBA", "LA"):
        return numbered_regions(frame, classes_from_grey(path, grey_values(picture), lossy=lossy))
    rgba = np.asarray(picture.convert("RGBA"))
    alpha = rgba[..., 3]
    is_drawn = alpha > alpha.max() / 2 if alpha.min() == 0 else np.ones_like(alpha, dtype=bool)
    colour = rgba[..., :3] * is_drawn[..., None]
    is_coloured = np.ptp(colour, axis=-1).max() > _GREY_TOLERANCE * int(colour.max()) / 255
    if picture.mode == "P" and _are_classes(indices := np.asarray(picture), colour, is_coloured):
        return numbered_regions(frame, indices)
    if is_coloured:
        return _colour_regions(path, colour, frame, lossy=lossy)
    if alpha.min() == 0 and not colour.any():
        return numbered_regions(frame, _black_ink(path, is_drawn))
    return numbered_regions(frame, classes_from_grey(path, colour[..., 0], lossy=lossy))


def classes_from_grey(path: Path, grey: np.ndarray, *, lossy: bool = False) -> np.ndarray:
    """Read values as class numbers or, if they are black and white, white as class 1."""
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
    _check_ground(path, white, "white")
    return white.astype(np.uint8)


def _black_ink(path: Path, is_black: np.ndarray) -> np.ndarray:
    """Tell black ink on a transparent ground from a black ground on which a lesion has been erased."""
    if 1 - _GROUND_SHARE <= (share := _rim_share(is_black)) <= 0.5:
        raise FileError(path, f"it is unclear whether black or transparent is the mask's ground. {_REMEDY}")
    return is_black & (share < 0.5)


def _are_classes(indices: np.ndarray, colour: np.ndarray, is_coloured: bool) -> bool:
    """Tell a palette of classes from one that only stores a black-and-white or a colour picture."""
    if indices.max() > MAX_CLASS or not np.array_equal(indices == 0, ~colour.any(axis=-1)):
        return False
    is_black_and_white = np.isin(colour, (0, 255)).all()
    return is_coloured or (not is_black_and_white and len(np.unique(indices)) <= _BLURRED_LEVELS)


def _is_grey_only_at_edges(grey: np.ndarray, white: np.ndarray, *, lossy: bool) -> bool:
    """Tell a smoothed or compressed black-and-white mask from one whose greys are regions of their own."""
    if not lossy and len(np.unique(grey)) <= _BLURRED_LEVELS:
        return False
    error = np.abs(grey - white * float(grey.max()))
    return bool(error[~_near_edges(white, _EDGE_PX)].max(initial=0) <= (_JPEG_NOISE if lossy else 0))


def _colour_regions(path: Path, colour: np.ndarray, frame: int, *, lossy: bool) -> Iterator[Region]:
    if lossy:
        raise FileError(path, "JPEG does not keep colours. Save the mask as PNG, or in black and white.")
    codes = colour @ np.array([1 << 16, 1 << 8, 1])
    inks = np.union1d(codes, [0])
    if len(inks) > _BLURRED_LEVELS:  # Some are blends at a smoothed edge: those fill no area.
        inks = np.union1d(codes[~_near_edges(codes, 3)], [0])
        if not 1 < len(inks) <= MAX_CLASS + 1:
            raise FileError(path, f"the mask's many colours name no class. {_REMEDY}")
        blends = ~np.isin(codes, inks)
        distances = [np.square(colour[blends] - (ink >> np.array([16, 8, 0]) & 255)).sum(-1) for ink in inks]
        codes[blends] = inks[np.argmin(distances, axis=0)]
        if (blends & ~_near_edges(codes, _EDGE_PX)).any() or blends.mean() > 1 - _GROUND_SHARE:
            raise FileError(path, f"the mask's many colours name no class. {_REMEDY}")
    for ink in inks[1:]:
        _check_ground(path, codes == ink, f"#{ink:06x}")
        yield Region(frame, f"#{ink:06x}", codes == ink)


def _near_edges(values: np.ndarray, size: int) -> np.ndarray:
    return ndimage.maximum_filter(values, size) != ndimage.minimum_filter(values, size)


def _rim_share(mask: np.ndarray) -> float:
    return np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean()


def _check_ground(path: Path, mask: np.ndarray, ink: str) -> None:
    if mask.ndim == 2 and _rim_share(mask) > _GROUND_SHARE:
        raise FileError(path, f"the mask's ground is {ink}, but only black means no lesion. Make it black.")
