"""PNG, JPEG, BMP and TIFF files, and pixels in memory."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt
from PIL import Image, ImageOps, UnidentifiedImageError

from ..errors import FileError, reading
from .grey import as_frame, black_and_white, checked_pixels
from .scan import Scan, check_size

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF")
_DEEP_MODES = ("I", "F")


class ArrayScan(Scan):
    """The (H, W) grey or (H, W, 3 or 4) colour pixels of a still, or a stack of those."""

    def __init__(self, pixels: npt.ArrayLike, path: Path = Path("The array")) -> None:
        with reading(path):
            values = np.asarray(pixels)
            self._pixels = np.stack(list(map(checked_pixels, values if is_stack(values) else [values])))
            self._levels = black_and_white(self._pixels)
        super().__init__(path, self._pixels.shape[1:3], len(self._pixels))

    def _decode(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        return (as_frame(self._pixels[index], levels=self._levels) for index in indices)


def is_stack(pixels: np.ndarray) -> bool:
    """Tell several images from one in colour."""
    return pixels.ndim == 4 or (pixels.ndim == 3 and pixels.shape[2] not in (3, 4))


def open_picture(path: Path) -> Image.Image:
    """Decode a picture and turn it upright, or raise `FileError`."""
    with reading(path):
        try:
            picture = Image.open(path, formats=_FORMATS)
        except UnidentifiedImageError:
            raise FileError(path, "it is empty or not a picture. Export it again.") from None
        with picture:
            check_size(path, picture.size)
            if picture.format != "MPO" and getattr(picture, "n_frames", 1) > 1:
                raise FileError(path, "it holds several frames. Export each as a picture of its own.")
            if picture.mode == "LAB":
                raise FileError(path, "its colours are in Lab. Export it as RGB or grey.")
            picture.load()
            ImageOps.exif_transpose(picture, in_place=True)
            return picture


def grey_values(picture: Image.Image) -> np.ndarray:
    """Return a picture's (H, W) brightness in its own bit depth."""
    if picture.mode.startswith(_DEEP_MODES):
        return np.asarray(picture)
    return np.asarray((picture.convert("RGBA") if picture.mode == "P" else picture).convert("L"))
