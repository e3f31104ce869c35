"""The boxes and clicks that a person might give, worked out from a true mask."""

import numpy as np
from scipy import ndimage

from .prompts import Box, Click


def loose_box(truth: np.ndarray, rng: np.random.Generator, *, error: float = 0.05) -> Box:
    """Return the box around an (H, W) mask, each side off by a normal draw of `error` times its size."""
    ((rows, columns),) = ndimage.find_objects(truth.astype(np.uint8))
    edges = np.array([rows.start, columns.start, rows.stop, columns.stop])
    size = edges[2:] - edges[:2]
    moved = edges + rng.normal(0, error, 4) * np.tile(size, 2)
    return Box(*moved.clip(0, truth.shape * 2).tolist())


def next_click(
    truth: np.ndarray, mask: np.ndarray, rng: np.random.Generator | None = None, *, depth: float = 1
) -> Click | None:
    """Return a click at the deepest point of the mask's error, or None if it has none.

    With `rng`, it is at any point that lies at least `depth` times as deep.
    """
    depths = np.maximum(_depths(truth & ~mask), _depths(mask & ~truth))
    if not depths.any():
        return None
    place = rng.choice(np.flatnonzero(depths >= depth * depths.max())) if rng else depths.argmax()
    row, column = divmod(int(place), truth.shape[1])
    return Click(row, column, bool(truth[row, column]))


def _depths(region: np.ndarray) -> np.ndarray:
    """Return each pixel's distance from the outside of the region, or from the image's edge."""
    depths = np.zeros(region.shape)
    for around in ndimage.find_objects(region.view(np.uint8)):
        depths[around] = ndimage.distance_transform_edt(np.pad(region[around], 1))[1:-1, 1:-1]
    return depths
