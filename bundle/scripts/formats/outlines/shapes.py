"""Drawn shapes as pixels. A pixel is inside if its centre is; (0, 0) is the image's top left corner."""

import cmath
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from skimage import draw

from ...errors import UserError

Size = tuple[int, int]
Shape = tuple[str, Callable[[Size], np.ndarray]]
"""A label, and a function that fills the shape on a frame of a given size."""

WRONG_RUNS = "a run-length mask does not fit its size. Export it again."


@dataclass(frozen=True)
class Drawing:
    """The shapes on one image, from the bottom one to the top one.

    Attributes:
        size: The image's rows and columns, if the file states them.
        is_own_file: Whether the file is for this image alone. An export of a whole task also lists
            the images that nobody has looked at.
        subset: The part of the task that the tool has the image in, such as `Test`.
    """

    size: Size | None
    shapes: list[Shape]
    is_own_file: bool = False
    is_untouched_draft: bool = False
    subset: str = ""


def stated_size(rows: Any, columns: Any) -> Size | None:
    """Return the size that a file gives for an image, if it gives one."""
    return (int(rows), int(columns)) if rows and columns else None


def fill_polygon(points: Any, size: Size, *, unit: Sequence[float] = (1, 1)) -> np.ndarray:
    """Fill a polygon given as x, y, x, y and so on, flat or in pairs. `unit` is one x and one y in pixels."""
    corners = np.reshape(np.array(points, dtype=float), (-1, 2))
    if len(corners) < 3:
        raise UserError("a polygon has fewer than three points. Finish or delete it.")
    if not (abs(corners) < 1e9).all():
        raise UserError("a polygon has a point that is no place on an image. Mend or delete it.")
    # Shares of a side come back a hair off the pixel that they were made from.
    return draw.polygon2mask(size, (corners * unit).round(9)[:, ::-1] - 0.5)


def fill_box(
    centre: complex, sides: complex, size: Size, *, degrees: float = 0, oval: bool = False
) -> np.ndarray:
    """Fill a rectangle, or the ellipse inside it. Points are x + iy, and turns are clockwise."""
    if not (sides.real and sides.imag and cmath.isfinite(centre + sides + degrees)):
        return np.zeros(size, dtype=bool)
    rows, columns = np.ogrid[: size[0], : size[1]]
    offsets = (columns + 0.5 + 1j * (rows + 0.5) - centre) * np.exp(-1j * np.radians(degrees))
    across, down = abs(2 * offsets.real / sides.real), abs(2 * offsets.imag / sides.imag)
    return (np.hypot(across, down) if oval else np.maximum(across, down)) < 1


def fill_runs(lengths: Sequence[int], size: Size) -> np.ndarray:
    """Fill row by row from the lengths of runs that are off and on in turn."""
    if sum(lengths) != size[0] * size[1] or min(lengths) < 0:
        raise UserError(WRONG_RUNS)
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(size)


def fill_patch(read: Callable[[], np.ndarray], corner: Size, sides: Size, size: Size) -> np.ndarray:
    """Lay a small mask at its top left corner. It is read only if its sides are credible."""
    if not all(0 < side <= 2 * whole for side, whole in zip(sides, size, strict=True)):
        raise UserError("a painted shape does not fit its image. Export it again.")
    places, mask = np.argwhere(read()) + corner, np.zeros(size, dtype=bool)
    mask[tuple(places[((places >= 0) & (places < size)).all(1)].T)] = True
    return mask


def unfillable(kind: object) -> UserError:
    """Return the refusal of a line, a point or any other shape without an inside."""
    return UserError(f"it has a {kind}, which is not read as an outline. Delete it, or draw it as a polygon.")
