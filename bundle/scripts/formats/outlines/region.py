"""What all outline formats have in common."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...errors import FileError
from ..scan import Scan

MAX_CLASS = 31
UNKNOWN = -1
"""The class number of a pixel that has no label, and so counts in no loss and no score."""
IGNORE, WHITE = "ignore", 255
GROUND_SHARE = 0.75
"""What covers more of a frame's rim than this is the ground, and no structure."""


class Region(NamedTuple):
    """What one label covers on one frame.

    Attributes:
        label: As the file has it: a class number such as `2`, a colour such as `#ff0000`, or a name.
        mask: (H, W) booleans.
    """

    frame: int
    label: str
    mask: np.ndarray


class OutlineRef(NamedTuple):
    """Where an image's outline is.

    Attributes:
        file: Its path from the dataset folder.
        entry: The image's name in a JSON or XML file. For a YOLO file, the class names, one to a line.
        frame: The frame that a 2D outline is named after.
    """

    file: str
    entry: str = ""
    frame: int | None = None


def numbered_regions(frame: int, numbers: np.ndarray) -> Iterator[Region]:
    """Split (H, W) class numbers into their regions."""
    for number in np.unique(numbers[numbers != 0]):
        yield Region(frame, str(int(number)), numbers == number)


def rim_share(mask: np.ndarray) -> float:
    """Return the share of a frame's outermost pixels that an (H, W) boolean mask covers."""
    return np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean()


def numbered_frame(path: Path, frame: int | None, scan: Scan) -> int:
    """Return the frame that a 2D outline is named after, or raise `FileError`."""
    if scan.count > 1 if frame is None else frame >= scan.count:
        raise FileError(
            path,
            f"it names none of its image's {scan.count} frames. "
            f"Name it like labels/{scan.path.name}/frame0{path.suffix}, counting from 0.",
        )
    return frame or 0


def check_shape(path: Path, shape: tuple[int, ...], scan: Scan) -> None:
    """Refuse an outline whose rows and columns are not its image's."""
    if tuple(shape) != scan.shape:
        sizes = f"{shape[1]}x{shape[0]} px but its image is {scan.shape[1]}x{scan.shape[0]}"
        raise FileError(path, f"the outline is for {sizes}. Draw or save it at the image's size.")
