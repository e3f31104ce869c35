"""Small pictures of masks drawn on their images."""

import base64
import io

import numpy as np
from PIL import Image
from scipy import ndimage

from ..formats.masks import PALETTE

_LONGER_SIDE = 320
_TRUTH_COLOUR = (60, 200, 255)


def overlay_uri(frame: np.ndarray, predicted: np.ndarray, truth: np.ndarray | None = None) -> str:
    """Return a JPEG data URI of a frame with its predicted outlines and, in blue, the true ones."""
    height, width = (max(1, round(side * _LONGER_SIDE / max(frame.shape))) for side in frame.shape)
    grey = Image.fromarray((255 * frame).astype(np.uint8)).resize((width, height))
    pixels = np.array(grey.convert("RGB"))
    if truth is not None:
        pixels[_rims(truth, grey.size) > 0] = _TRUTH_COLOUR
    rims = _rims(predicted, grey.size)
    pixels[rims > 0] = PALETTE[rims[rims > 0]]
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "JPEG", quality=85, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()


def _rims(mask: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    small = np.asarray(Image.fromarray(mask).resize(size, Image.Resampling.NEAREST))
    return np.where(ndimage.minimum_filter(small, 4, mode="constant") != small, small, 0)
