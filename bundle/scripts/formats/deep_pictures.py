"""TIFF and colour PNG of more than 8 bits a sample, of which Pillow keeps only the upper 8 or opens none."""

from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, PngImagePlugin

from ..errors import FileError
from .grey import black_and_white
from .scan import check_size

PNG_START = b"\x89PNG\r\n\x1a\n"
TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
SEVERAL_FRAMES = "it holds several frames. Export each as a picture of its own."

_DEEP_COLOUR_PNG = (b"\x10\x02", b"\x10\x04", b"\x10\x06")  # Bit depth and colour type.
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = range(3)
_MAX_SAMPLES = 4


def read_deep(path: Path, start: bytes) -> np.ndarray | None:
    """Return the upright (H, W) or (H, W, 3) samples of such a picture, given its first 26 bytes."""
    if start.startswith(PNG_START) and start[24:26] in _DEEP_COLOUR_PNG:
        return _read_png(path)
    return _read_tiff(path) if start.startswith(TIFF_STARTS) else None


def _read_png(path: Path) -> np.ndarray:
    with PngImagePlugin.PngImageFile(path) as picture:
        check_size(path, picture.size)
        if picture.n_frames > 1:
            raise FileError(path, SEVERAL_FRAMES)
        orientation = picture.getexif().get(ExifTags.Base.Orientation)
    return _upright(_without_alpha(imagecodecs.png_decode(path.read_bytes())), orientation)


def _read_tiff(path: Path) -> np.ndarray | None:
    import tifffile  # Few folders hold a TIFF.

    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        if np.max(page.bitspersample) <= 8 or page.photometric not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB):
            return None
        check_size(path, (page.imagelength, page.imagewidth))
        check_size(path, (page.tilelength or 1, page.tilewidth or 1))
        if file.pages.is_multipage or max(page.imagedepth, page.tiledepth) > 1:
            raise FileError(path, SEVERAL_FRAMES)
        if page.samplesperpixel > (_MAX_SAMPLES if page.photometric == _RGB else 2):
            raise FileError(path, f"it has {page.samplesperpixel} channels. Export it as grey or RGB.")
        ends = np.add(page.dataoffsets, page.databytecounts)
        if len(ends) < np.prod(page.chunked) or 0 in page.databytecounts or ends.max() > path.stat().st_size:
            raise FileError(
                path, "it is cut short. Export or copy it again."
            )  # tifffile would fill in zeros.
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        samples = _without_alpha(np.concatenate(list(planes), axis=-1))
        if page.photometric == _WHITE_IS_ZERO:
            samples = _inverted(samples)
        return _upright(samples, page.tags.valueof(ExifTags.Base.Orientation))


def _inverted(samples: np.ndarray) -> np.ndarray:
    black, white = black_and_white(lambda: [samples])
    return (black + white - samples.astype(np.float64)).clip(black, white).astype(samples.dtype)


def _without_alpha(samples: np.ndarray) -> np.ndarray:
    return samples[..., :3] if samples.shape[2] > 2 else samples[..., 0]


def _upright(samples: np.ndarray, orientation: object) -> np.ndarray:
    samples = samples.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else samples
    return samples[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
