"""What a case's outlines cover: measured by label, and summed by class once the folder's legend is known."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import FileError
from ..formats.calibration import Spacing
from ..formats.kinds import Kind, kind_of, open_scan
from ..formats.outlines.annotations import is_drawn
from ..formats.outlines.region import GROUND_SHARE, UNKNOWN, Region, rim_share
from ..formats.scan import Scan
from .cases import Case, OutlineRules
from .legend import class_names, class_of, plain
from .survey import Facts


@dataclass(frozen=True)
class Mark:
    """What is outlined on one frame. `centroid` is the mean row and column of its classes, if it has any."""

    class_px: dict[int, int]
    ignored_px: int
    centroid: tuple[float, float] | None
    spacing_mm: Spacing | None

    @property
    def foreground_px(self) -> int:
        """The area of all classes."""
        return sum(self.class_px.values())


@dataclass(frozen=True, kw_only=True)
class Tracing:
    """A case's outlines, by label.

    Attributes:
        files: The outline files that use each label.
        grounds: The values that surround all else in a mask file, each with that file.
        moments: For each labelled frame and label, the area that shows and the sums of its rows and columns.
    """

    files: dict[str, list[str]]
    grounds: dict[str, str]
    moments: dict[int, dict[str, np.ndarray]]
    spacings: dict[int, Spacing | None]
    frame_px: int

    def marks(self, legend: Mapping[str, int]) -> dict[int, Mark]:
        """Return each labelled frame's mark. A frame that is wholly ignored is not labelled."""
        marks = {}
        for frame in self.moments:
            classes = self._by_class(frame, legend)
            ignored, total = classes.pop(UNKNOWN, [0])[0], sum(classes.values(), np.zeros(3))
            centroid = (total[1] / total[0], total[2] / total[0]) if total[0] else None
            if ignored < self.frame_px:
                areas = {number: int(own[0]) for number, own in classes.items()}
                marks[frame] = Mark(areas, int(ignored), centroid, self.spacings[frame])
        return marks

    def faults(self, legend: Mapping[str, int]) -> Iterator[str]:
        """Name each file in which a class is the ground, or lies wholly under other shapes."""
        for label, file in self.grounds.items():
            if (class_of(label, legend) or 0) > 0:
                yield (
                    f"{file}: the mask's ground is {label}, but only 0 means no lesion. "
                    f"Make it 0 or, if all the masks are so, give --classes 'background={label},lesion=2'."
                )
        for frame, labels in self.moments.items():
            classes = self._by_class(frame, legend)
            for label in labels:
                if (number := class_of(label, legend) or 0) > 0 and not classes[number][0]:
                    yield (
                        f"{self.files[label][0]}: its {class_names(legend)[number]!r} is wholly covered by "
                        "other shapes, and would have 0 px. Bring it to the front, or delete it."
                    )

    def _by_class(self, frame: int, legend: Mapping[str, int]) -> dict[int, np.ndarray]:
        classes = defaultdict[int, np.ndarray](lambda: np.zeros(3))
        for label, moments in self.moments[frame].items():
            number = class_of(label, legend)
            classes[1 if number is None else number] += moments
        return classes


def trace(root: Path, rules: OutlineRules, facts: Mapping[str, Facts], case: Case) -> Tracing:
    """Read a case's outlines, or raise `FileError`."""
    path, files, grounds = root / case.name, defaultdict(list), dict[str, str]()
    # Opening a picture decodes it, and its size is all that an outline needs of it.
    scan = Scan(path, facts[case.name].shape) if kind_of(path) is Kind.PICTURE else open_scan(path)
    by_file = rules.regions(root, case, scan)
    for file, regions in by_file.items():
        labels = list(dict.fromkeys(region.label for region in regions))
        for label in labels:
            if not plain(label):
                raise FileError(root / file, "a shape has no label. Give it one.")
            files[label].append(file)
        if not is_drawn(root / file):
            grounds |= dict.fromkeys(_grounds(regions), file)
    moments, spacings = {}, {}
    for frame, regions in rules.layers(by_file, case, scan).items():
        moments[frame] = {region.label: _moments(region.mask) for region in regions}
        inside = np.zeros(scan.shape, dtype=bool)
        for region in regions:
            inside |= region.mask if class_of(region.label, rules.legend) != UNKNOWN else False
        spacings[frame] = scan.spacing_mm(inside)
    area = scan.shape[0] * scan.shape[1]
    return Tracing(files=dict(files), grounds=grounds, moments=moments, spacings=spacings, frame_px=area)


def _grounds(regions: list[Region]) -> list[str]:
    frames = {region.frame for region in regions}
    around = [r.label for r in regions if r.label.isdecimal() and rim_share(r.mask) > GROUND_SHARE]
    return [label for label in set(around) if 2 * around.count(label) > len(frames)]


def _moments(mask: np.ndarray) -> np.ndarray:
    rows, columns = (np.count_nonzero(mask, axis) for axis in (1, 0))
    return np.array([rows.sum(), rows @ np.arange(len(rows)), columns @ np.arange(len(columns))])
