"""The edits that a person makes to a frame's (H, W) uint8 class numbers. Each returns a new mask."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw
from skimage import measure

from ..formats.outlines.contours import contour_insides

Point = tuple[float, float]
"""A row and a column. (0, 0) is the image's corner."""


def stroked(mask: np.ndarray, points: Sequence[Point], *, radius_px: float, number: int) -> np.ndarray:
    """Paint a class along a line, or erase with 0. A thin line that closes on itself is filled."""
    canvas = Image.new("1", mask.shape[::-1])
    pen, centres = ImageDraw.Draw(canvas), [(column - 0.5, row - 0.5) for row, column in points]
    pen.line(centres, fill=1, width=max(1, round(2 * radius_px)))
    for centre in centres:
        pen.circle(centre, max(0, radius_px - 0.5), fill=1)
    painted = np.where(np.asarray(canvas), np.uint8(number), mask)
    if number and (insides := contour_insides(painted == number)) is not None:
        painted[insides & (painted == 0)] = number
    return painted


def filled(mask: np.ndarray, number: int) -> np.ndarray:
    """Give a class the background that it encloses."""
    gaps = measure.label(np.pad(mask != number, 1, constant_values=True), connectivity=1)
    return np.where((gaps[1:-1, 1:-1] > gaps[0, 0]) & (mask == 0), np.uint8(number), mask)


def with_region(mask: np.ndarray, region: np.ndarray, number: int) -> np.ndarray:
    """Put a region in the place of those of its class that it touches.

    A smaller region of another class stays on top, as a nodule does on its gland.
    """
    if not mask[region].any():
        return np.where(region, np.uint8(number), mask)
    regions = measure.label(mask, connectivity=2)
    replaced = np.isin(regions, regions[region & (mask == number)])
    stays = (np.bincount(regions.ravel()) < region.sum())[regions] & (mask != 0) & (mask != number)
    return np.where(region & ~stays, np.uint8(number), np.where(replaced, np.uint8(0), mask))


def without_regions_at(mask: np.ndarray, points: Sequence[Point]) -> np.ndarray:
    """Take away each region that one of the points lies in."""
    regions = measure.label(mask, connectivity=2)
    rows, columns = np.array(points).astype(int).clip(0, np.array(mask.shape) - 1).T
    return np.where(np.isin(regions, regions[rows, columns]), np.uint8(0), mask)
