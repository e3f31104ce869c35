"""Drawn shapes as pixels. A pixel is inside if its centre is; (0, 0) is the image's top left corner."""

from collections.abc import Sequence

import numpy as np
from skimage import draw

from ...errors import UserError

Size = tuple[int, int]


def fill_polygon(points: Sequence[float] | Sequence[Sequence[float]], size: Size) -> np.ndarray:
    """Fill a polygon given as x, y, x, y and so on, flat or in pairs."""
    corners = np.reshape(np.array(points, dtype=float), (-1, 2))
    if len(corners) < 3:
        raise UserError("a polygon has fewer than three points. Finish or delete it.")
    return draw.polygon2mask(size, corners[:, ::-1] - 0.5)


def fill_box(
    centre: complex, sides: complex, size: Size, *, degrees: float = 0, oval: bool = False
) -> np.ndarray:
    """Fill a rectangle, or the ellipse inside it. Points are x + iy, and turns are clockwise."""
    rows, columns = np.ogrid[: size[0], : size[1]]
    offsets = (columns + 0.5 + 1j * (rows + 0.5) - centre) * np.exp(-1j * np.radians(degrees))
    across, down = abs(2 * offsets.real / sides.real), abs(2 * offsets.imag / sides.imag)
    return (np.hypot(across, down) if oval else np.maximum(across, down)) < 1


def fill_runs(lengths: Sequence[int], size: Size) -> np.ndarray:
    """Fill row by row from the lengths of runs that are off and on in turn."""
    if sum(lengths) != size[0] * size[1]:
        raise UserError("a run-length mask does not fit its size. Export it again.")
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(size)
