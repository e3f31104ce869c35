"""Small pictures of masks drawn on their images, each as a JPEG data URI."""

import base64
import io

import numpy as np
from PIL import Image
from scipy import ndimage

from ..formats.masks import PALETTE
from ..formats.outlines.region import UNKNOWN

IGNORED_COLOUR = (170, 120, 255)
_LONGER_SIDE = 320
_TRUE, _MISSED, _EXTRA = (0, 200, 120), (70, 160, 255), (255, 130, 0)
_TINT = 0.3


def overlay_uri(frame: np.ndarray, mask: np.ndarray) -> str:
    """Draw the rim of each class in its colour, and tint what is ignored."""
    pixels, (small,) = _shrunk(frame, mask)
    ignored, rims = small == UNKNOWN, _rims(small)
    pixels[ignored] = (1 - _TINT) * pixels[ignored] + _TINT * np.array(IGNORED_COLOUR)
    pixels[rims] = PALETTE[small[rims]]
    return _uri(pixels)


def comparison_uri(frame: np.ndarray, predicted: np.ndarray, truth: np.ndarray) -> str:
    """Tint what was found green, what was missed or given another class blue, and what is extra orange."""
    pixels, (found, true) = _shrunk(frame, predicted, truth)
    regions = {_TRUE: (true > 0) & (found == true), _MISSED: (true > 0) & (found != true)}
    for colour, region in (regions | {_EXTRA: (true == 0) & (found > 0)}).items():
        pixels[region] = (1 - _TINT) * pixels[region] + _TINT * np.array(colour)
        pixels[_rims(region.view(np.uint8), 3)] = colour
    return _uri(pixels)


def _shrunk(frame: np.ndarray, *masks: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    height, width = (max(1, round(side * _LONGER_SIDE / max(frame.shape))) for side in frame.shape)
    grey = Image.fromarray((255 * frame).astype(np.uint8)).resize((width, height))
    small = [
        np.asarray(Image.fromarray(mask.astype(np.int32)).resize(grey.size, Image.Resampling.NEAREST))
        for mask in masks
    ]
    return np.array(grey.convert("RGB")), small


def _rims(mask: np.ndarray, size: int = 4) -> np.ndarray:
    lowest, highest = (
        own(mask, size, mode="constant") for own in (ndimage.minimum_filter, ndimage.maximum_filter)
    )
    return (mask > 0) & (lowest != highest)


def _uri(pixels: np.ndarray) -> str:
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "JPEG", quality=85, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
