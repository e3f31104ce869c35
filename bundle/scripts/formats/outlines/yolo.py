"""YOLO's label files: on each line a class from 0, then a polygon in shares of the image's sides."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ...errors import FileError
from ..lists import read_text
from .shapes import Drawing, Shape, Size, fill_polygon

SUFFIX = ".txt"
BOXES = "it has a bounding box, which is not read as an outline. Export polygons (YOLO segmentation)."
_OVERHANG = 0.5


def read_yolo(path: Path, names: Sequence[str] = ()) -> Drawing:
    """Read a label file, or raise `FileError`. Without `names`, YOLO's class 0 is class 1."""
    shapes: list[Shape] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        try:
            first, *rest = line.split()
            index, shares = int(first), np.array(rest, dtype=float)
        except ValueError:
            raise FileError(path, f"line {number} is not a class and numbers. Export it again.") from None
        if len(shares) == 4:
            raise FileError(path, BOXES)
        if len(shares) < 6 or len(shares) % 2 or not (abs(shares - 0.5) <= 0.5 + _OVERHANG).all():
            raise FileError(path, f"line {number} is not x y pairs from 0 to 1. Export it again.")
        if index < 0 or (names and index >= len(names)):
            raise FileError(path, f"line {number} has class {index}, which has no name. Add it to the names.")
        shapes.append((names[index] if names else str(index + 1), partial(_fill, shares)))
    return Drawing(None, shapes, is_own_file=True)


def _fill(shares: np.ndarray, size: Size) -> np.ndarray:
    return fill_polygon(shares, size, unit=size[::-1])
