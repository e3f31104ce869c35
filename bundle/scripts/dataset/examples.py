"""A folder's outlined training frames, for the outliner to adapt to."""

import numpy as np

from ..formats.kinds import open_scan
from ..formats.scan import spread
from .check import Checked

_FRAMES_PER_FILE = 4  # Neighbouring frames of a cine are nearly one picture.


def training_examples(checked: Checked, *, limit: int = 40) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the pixels and class numbers of up to `limit` frames with a lesion, spread over the folder.

    Validation and test cases are never opened.
    """
    split, found = checked.split, []
    for case in split.with_role("train"):
        marks = checked.inspection.marks.get(case.name, {})
        numbers = [number for number, mark in marks.items() if mark.foreground_px]
        found += [(case, numbers[place]) for place in spread(len(numbers), _FRAMES_PER_FILE)]
    examples = []
    for case, number in (found[place] for place in spread(len(found), limit)):
        scan = open_scan(split.root / case.name)
        examples.append((next(scan.frames([number])), split.rules.read(split.root, case, scan)[number]))
    return examples
