"""Frames of tissue with round, dark lesions, whose true masks follow from a formula."""

import numpy as np
from scipy import ndimage

from tests.helpers import texture

SHAPE = (96, 144)
_BORDER = 48


def discs(*circles, shape=SHAPE):
    """The mask of circles, each a row, a column and a radius."""
    rows, columns = np.indices(shape)
    inside = [np.hypot(rows - row, columns - column) < radius for row, column, radius in circles]
    return np.any([np.zeros(shape), *inside], axis=0).astype(np.uint8)


def scene(*circles, tissue=0, shift=0, rng=None):
    """A frame and its mask, both moved `shift` pixels to the right. With `rng`, it has fresh speckle."""
    coarse = texture(tissue, (SHAPE[0] // 2, SHAPE[1] // 2 + _BORDER))
    wide = ndimage.zoom(coarse, 2, order=1)[:, _BORDER - shift :][:, : SHAPE[1]]
    mask = discs(*((row, column + shift, radius) for row, column, radius in circles))
    grain = 1 if rng is None else rng.normal(1, 0.25, SHAPE)
    return (np.where(mask, 25, (2.0 * wide - 110).clip(90)) * grain).clip(0, 255).astype(np.uint8), mask


def clip(scenes):
    """The (frames, H, W) pixels and masks."""
    return tuple(map(np.stack, zip(*scenes, strict=True)))


def dice(first, second):
    """Of each frame."""
    return 2 * (first & second).sum((-2, -1)) / (first.sum((-2, -1)) + second.sum((-2, -1)))
