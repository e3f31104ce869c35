"""PNG, JPEG, BMP and TIFF files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ..errors import FileError, reading
from .grey import as_frame
from .scan import Scan, check_size

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF")
_DEEP_MODES = ("I", "F")


class PictureScan(Scan):
    """A picture, turned upright by its EXIF orientation."""

    def __init__(self, path: Path) -> None:
        with reading(path):
            self._frame = as_frame(grey_values(open_picture(path)))
        super().__init__(path, self._frame.shape)

    def _decode(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        return (self._frame for _ in indices)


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
