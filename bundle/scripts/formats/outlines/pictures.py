"""Mask pictures in any mode: black and white, class numbers, palette indices or colours."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage

from ...errors import FileError
from ..pictures import grey_values, open_picture
from ..scan import Scan
from .region import GROUND_SHARE, MAX_CLASS, UNKNOWN, WHITE, Region, check_shape, numbered_regions, rim_share

_GREY_TOLERANCE = 16
_BLURRED_LEVELS, _THIN_COLOURS = 4, 2
_EDGE_PX = 11
_JPEG_NOISE = 64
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
    """Return a mask's labels: class numbers and flat greys as they are, and a smoothed white as `WHITE`."""
    levels = np.unique(grey[grey != 0])
    top, are_whole = levels.max(initial=0), (levels >= UNKNOWN).all() and (levels == levels.round()).all()
    if are_whole and top <= MAX_CLASS:
        if lossy and top:
            raise FileError(path, "JPEG does not keep class numbers. Save the mask as PNG.")
        return grey.astype(np.int16)
    white = grey > top / 2
    if top in (WHITE, 65535) and (len(levels) == 1 or _is_smoothed(grey, white, levels, lossy=lossy)):
        _check_ground(path, white, "white")
        return white * np.uint8(WHITE)
    if are_whole and top <= 65535 and not lossy and _are_flat(grey, levels):
        return grey.astype(np.int32)
    raise FileError(
        path, f"the mask's grey levels ({', '.join(map(str, levels[:5]))}) name no class. {_REMEDY}"
    )


def _black_ink(path: Path, is_black: np.ndarray) -> np.ndarray:
    """Tell black ink on a transparent ground from a black ground on which a lesion has been erased."""
    if 1 - GROUND_SHARE <= (share := rim_share(is_black)) <= 0.5:
        raise FileError(path, f"it is unclear whether black or transparent is the mask's ground. {_REMEDY}")
    return is_black & (share < 0.5)


def _are_classes(indices: np.ndarray, colour: np.ndarray, is_coloured: bool) -> bool:
    """Tell a palette of classes from one that only stores a black-and-white or a colour picture."""
    top = indices[indices != WHITE].max(initial=0)  # Pascal VOC's last index is for ignored pixels.
    if not 0 < top <= MAX_CLASS or not np.array_equal(indices == 0, ~colour.any(axis=-1)):
        return False
    is_black_and_white = np.isin(colour, (0, 255)).all()
    return is_coloured or (not is_black_and_white and len(np.unique(indices)) <= _BLURRED_LEVELS)


def _is_smoothed(grey: np.ndarray, white: np.ndarray, levels: np.ndarray, *, lossy: bool) -> bool:
    """Tell a smoothed or compressed black-and-white mask from one whose greys are regions of their own."""
    if not lossy and (len(levels) < _BLURRED_LEVELS or levels[-2] <= MAX_CLASS):
        return False
    error = np.abs(grey - white * float(grey.max()))
    return bool(error[~_near_edges(white, _EDGE_PX)].max(initial=0) <= (_JPEG_NOISE if lossy else 0))


def _are_flat(grey: np.ndarray, levels: np.ndarray) -> bool:
    """Tell greys that may be regions on a black ground from a picture, and from a gradient."""
    has_ground = grey.ndim > 2 or rim_share(grey % WHITE != 0) <= 0.5
    return len(levels) < _BLURRED_LEVELS or (len(levels) <= MAX_CLASS + 1 and has_ground)


def _colour_regions(path: Path, colour: np.ndarray, frame: int, *, lossy: bool) -> Iterator[Region]:
    if lossy:
        raise FileError(path, "JPEG does not keep colours. Save the mask as PNG, or in black and white.")
    codes = colour @ np.array([1 << 16, 1 << 8, 1])
    inks = np.union1d(codes, [0])
    solid = np.union1d(codes[~_near_edges(codes, 3)], [0]) if len(inks) > _BLURRED_LEVELS else inks
    # Blends at a smoothed edge fill no area. Nor does a thin region, but blends are many.
    if len(inks) > min(len(solid) + _THIN_COLOURS, MAX_CLASS + 1):
        inks = solid
        if not 1 < len(inks) <= MAX_CLASS + 1:
            raise FileError(path, f"the mask's many colours name no class. {_REMEDY}")
        blends = ~np.isin(codes, inks)
        distances = [np.square(colour[blends] - (ink >> np.array([16, 8, 0]) & 255)).sum(-1) for ink in inks]
        codes[blends] = inks[np.argmin(distances, axis=0)]
        if (blends & ~_near_edges(codes, _EDGE_PX)).any() or blends.mean() > 1 - GROUND_SHARE:
            raise FileError(path, f"the mask's many colours name no class. {_REMEDY}")
    for ink in inks[1:]:
        _check_ground(path, codes == ink, f"#{ink:06x}")
        yield Region(frame, f"#{ink:06x}", codes == ink)


def _near_edges(values: np.ndarray, size: int) -> np.ndarray:
    return ndimage.maximum_filter(values, size) != ndimage.minimum_filter(values, size)


def _check_ground(path: Path, mask: np.ndarray, ink: str) -> None:
    if mask.ndim == 2 and rim_share(mask) > GROUND_SHARE:
        raise FileError(path, f"the mask's ground is {ink}, but only black means no lesion. Make it black.")
