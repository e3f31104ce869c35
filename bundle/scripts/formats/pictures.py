"""PNG, JPEG, BMP and TIFF files, and pixels in memory."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt
from PIL import BmpImagePlugin, Image, ImageOps, JpegImagePlugin, PngImagePlugin, TiffImagePlugin

from ..errors import FileError, reading
from .deep_pictures import PNG_START, SEVERAL_FRAMES, TIFF_STARTS, read_deep
from .grey import as_frame, black_and_white, checked_pixels
from .scan import Scan, check_size

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
_OPENERS: dict[bytes, Callable[..., Image.Image]] = {
    PNG_START: PngImagePlugin.PngImageFile,
    b"\xff\xd8\xff": JpegImagePlugin.jpeg_factory,
    b"BM": BmpImagePlugin.BmpImageFile,
    **dict.fromkeys(TIFF_STARTS, TiffImagePlugin.TiffImageFile),
}
_DEEP_MODES = ("I", "F")


class ArrayScan(Scan):
    """The (H, W) grey or (H, W, 3 or 4) colour pixels of a still, or a stack of those."""

    def __init__(self, pixels: npt.ArrayLike, path: Path = Path("The array")) -> None:
        with reading(path):
            values = np.asarray(pixels)
            self._pixels = np.stack(list(map(checked_pixels, values if is_stack(values) else [values])))
            self._levels = black_and_white(lambda: self._pixels)
        super().__init__(path, self._pixels.shape[1:3], len(self._pixels))

    def _decode(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        return (as_frame(self._pixels[index], levels=self._levels) for index in indices)


def is_stack(pixels: np.ndarray) -> bool:
    """Tell several images from one in colour."""
    return pixels.ndim == 4 or (pixels.ndim == 3 and pixels.shape[2] not in (3, 4))


def open_picture(path: Path) -> Image.Image:
    """Decode a picture and turn it upright, with its values as they are stored, or raise `FileError`."""
    with reading(path):
        picture = _decode(path, start := _start(path))
        # The upper 8 bits of class numbers are all 0.
        if (
            picture.mode.startswith("RGB")
            and (deep := read_deep(path, start)) is not None
            and deep.max() < 256
        ):
            return Image.fromarray(deep.astype(np.uint8)) if deep.any() else picture
        return picture


def read_picture(path: Path) -> np.ndarray:
    """Return the upright (H, W) or (H, W, 3) pixels of a scan, in its own bit depth, or raise `FileError`."""
    with reading(path):
        deep = read_deep(path, start := _start(path))
        if deep is None:
            return grey_values(_decode(path, start))
        # Colours that fill their 16 bits lose nothing that matters in 8, and then equal their 8-bit twins.
        is_full = deep.ndim == 3 and deep.dtype == np.uint16 and black_and_white(lambda: [deep])[1] > 2**14
        return (deep >> 8).astype(np.uint8) if is_full else deep


def _start(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(26)


def _decode(path: Path, start: bytes) -> Image.Image:
    # `Image.open` would apply Pillow's own limit on the size first, and call it an attack.
    opener = next((opener for mark, opener in _OPENERS.items() if start.startswith(mark)), None)
    if opener is None:
        raise FileError(path, "it is empty or not a picture. Export it again.")
    with opener(path) as picture:
        check_size(path, picture.size)
        if picture.format != "MPO" and getattr(picture, "is_animated", False):
            raise FileError(path, SEVERAL_FRAMES)
        if picture.mode == "LAB":
            raise FileError(path, "its colours are in Lab. Export it as RGB or grey.")
        colours = getattr(picture, "tag_v2", {}).get(TiffImagePlugin.COLORMAP)
        picture.load()
        if picture.mode == "P" and colours and max(colours) < 256:  # Entries of 8 bits, where TIFF has 16.
            picture.putpalette(np.reshape(colours, (3, -1)).T.astype(np.uint8).tobytes())
        ImageOps.exif_transpose(picture, in_place=True)
        return picture


def grey_values(picture: Image.Image) -> np.ndarray:
    """Return a picture's (H, W) brightness in its own bit depth."""
    if picture.mode.startswith(_DEEP_MODES):
        return np.asarray(picture)
    return np.asarray((picture.convert("RGBA") if picture.mode == "P" else picture).convert("L"))
