"""The shape that the prompts alone suggest.

SAM learnt from photographs. In speckle it stops at any dark patch, or floods the whole scan. Adding this
shape to its logits settles what the image leaves open, and yields to an edge that SAM is sure of.
"""

import math

import numpy as np
import torch
from scipy import ndimage

from ..networks.sam import MASK_SIDE_PX
from .prompts import Box, Click, Prompts

_USUAL_RADIUS = 0.17  # As a share of the image's mean side.
_USUAL_WIDTH = 1.3  # Over the height: lesions tend to lie along the skin.
_MIN_RADIUS_PX = 3


def expected_shape(prompts: Prompts, earlier: np.ndarray | None) -> torch.Tensor:
    """Return how far inside that shape each point of SAM's grid lies, in radii. Outside it is negative.

    Args:
        prompts: A box suggests the ellipse within it, and a first click an ellipse of a usual size.
        earlier: The mask before the last click, on SAM's grid. That click moves its edge.
    """
    rows, columns = ((np.arange(MASK_SIDE_PX) + 0.5) * side / MASK_SIDE_PX for side in prompts.shape)
    if earlier is not None and earlier.any() and not earlier.all():
        depths = _pushed(earlier, prompts.clicks[-1], prompts.shape, rows[:, None], columns)
    else:
        top, left, bottom, right = prompts.box or _usual_box(prompts)
        down = (2 * rows - top - bottom) / max(bottom - top, 1)
        across = (2 * columns - left - right) / max(right - left, 1)
        depths = 1 - np.hypot(down[:, None], across)
    return torch.tensor(depths, dtype=torch.float32)


def cell_of(click: Click, shape: tuple[int, ...]) -> tuple[int, int]:
    """Return where a click on an (H, W) image falls on SAM's grid."""
    return int((click.row + 0.5) * MASK_SIDE_PX / shape[0]), int(
        (click.column + 0.5) * MASK_SIDE_PX / shape[1]
    )


def _usual_box(prompts: Prompts) -> Box:
    row, column, _ = next(click for click in prompts.clicks if click.is_inside)
    radius = _USUAL_RADIUS * math.sqrt(math.prod(prompts.shape))
    return Box(row - radius, column - _USUAL_WIDTH * radius, row + radius, column + _USUAL_WIDTH * radius)


def _pushed(
    mask: np.ndarray, click: Click, shape: tuple[int, ...], rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """A click is taken for the middle of a mistake, so the edge moves as far again beyond it."""
    cell_px = np.divide(shape, MASK_SIDE_PX)
    inside, outside = (ndimage.distance_transform_edt(side, cell_px) for side in (mask, ~mask))
    depths = np.where(mask, inside - cell_px.min() / 2, cell_px.min() / 2 - outside)
    sign = 1 if click.is_inside else -1
    gap = sign * max(-sign * depths[cell_of(click, shape)], 1)
    radius = max(math.sqrt(mask.mean() * math.prod(shape) / math.pi) + gap / 2, _MIN_RADIUS_PX)
    nearness = np.exp(-((rows - click.row) ** 2 + (columns - click.column) ** 2) / (2 * radius**2))
    return (depths + 2 * gap * nearness) / radius
