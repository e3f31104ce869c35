"""Reading everything in a folder, and keeping all that is wrong with it for one message."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ..errors import FileError, UserError, bullets
from ..formats.calibration import Spacing
from ..formats.kinds import open_scan
from .cases import Case, OutlineRules
from .folder import Folder, is_clutter
from .groups import form_groups, identify
from .legend import class_of, fit_legend
from .survey import Facts, survey
from .workers import attempt_all

logger = logging.getLogger(__name__)

_UNLISTED = "it is in no list"
_MASK_LIKE = "it looks like a mask but is not named like one. See --mask_suffix and --labels_dir"


@dataclass(frozen=True)
class Mark:
    """What is outlined on one frame. `centroid` is the mean row and column, if anything is."""

    foreground_px: int
    centroid: tuple[float, float] | None
    spacing_mm: Spacing | None


class Inspection:
    """Decodes a folder's images, and then whichever outlines it is asked to.

    Args:
        folder: The files.
        patient_pattern: Finds the patient in an image's path.
        cache_dir: Keeps what each image shows for later runs.

    Attributes:
        cases: The usable images, in the splits that the lists give them, or else in `train`.
        facts: What each of them shows.
        marks: For each case whose outline was read, the mark on each labelled frame.
        labels: How many cases use each label.
        skipped: The files that are not used, with the reason.
        failed: The files that cannot be used, with the cause.
        problems: The faults that stop training and scoring. A broken unlabelled image is not one.
    """

    def __init__(
        self, *, folder: Folder, patient_pattern: str | None = None, cache_dir: Path | str | None = None
    ) -> None:
        self.folder = folder
        self.facts: dict[str, Facts] = {}
        self.marks: dict[str, dict[int, Mark]] = {}
        self.labels: Counter[str] = Counter()
        splits = dict.fromkeys(folder.images) if folder.listed is None else folder.listed
        self.skipped = folder.skipped | {name: _UNLISTED for name in folder.images if name not in splits}
        self.failed: dict[str, str] = {}
        self.problems: list[UserError] = []
        for problem in folder.problems:
            self.refuse(problem)
        for name, found in zip(splits, survey((folder.root / n for n in splits), cache_dir), strict=True):
            self._enter(name, found)
        identities = identify(self.facts, folder.patients, patient_pattern)
        groups = form_groups(self.facts, identities)
        self.cases = [
            Case(
                name=name,
                masks=folder.images[name],
                split=splits[name] or "train",
                fingerprint=facts.fingerprint,
                pixels_fingerprint=facts.pixels_fingerprint,
                group=groups[name],
                identities=identities[name],
            )
            for name, facts in self.facts.items()
        ]

    @property
    def refused(self) -> set[object]:
        """The names of the files that stop training."""
        return {problem.name for problem in self.problems if isinstance(problem, FileError)}

    def refuse(self, problem: FileError) -> None:
        """Record a fault that stops training."""
        self.problems.append(problem)
        self.failed.setdefault(str(problem.name), problem.cause)

    def read_outlines(self, cases: Sequence[Case], rules: OutlineRules) -> OutlineRules:
        """Read these cases' outlines. Return the rules with a legend that covers their labels."""
        root, outlined = self.folder.root, [case for case in cases if case.masks]
        for case, found in zip(outlined, attempt_all(partial(_mark, root, rules), outlined), strict=True):
            if isinstance(found, FileError):
                file = Path(str(found.name))
                where = "" if file == root / case.name else f"{_outline_name(case, file)}: "
                self.refuse(FileError(case.name, where + found.cause))
            elif isinstance(found, UserError):
                raise found
            else:
                labels, self.marks[case.name] = found
                self.labels.update(labels)
        try:
            return replace(rules, legend=fit_legend(self.labels, rules.legend))
        except UserError as error:
            self.problems.append(error)
            return rules

    def announce(self) -> None:
        """Name the files that go unused, then raise `UserError` with every problem, if there is one."""
        if unlisted := sum(why == _UNLISTED for why in self.skipped.values()):
            logger.info("%d images are in no list, and are not used.", unlisted)
        refused = self.refused
        _warn("These are not used:%s", {n: why for n, why in self.skipped.items() if why != _UNLISTED})
        _warn(
            "These unlabelled files are left out:%s",
            {n: c for n, c in self.failed.items() if n not in refused},
        )
        if self.problems:
            raise UserError(f"Mend these in {self.folder.root}:{bullets(self.problems, limit=100)}")

    def _enter(self, name: str, found: Facts | FileError) -> None:
        is_outlined = bool(self.folder.images[name])
        if isinstance(found, FileError):
            self.failed[name] = found.cause
            if is_outlined:
                self.refuse(FileError(name, found.cause))
        elif found.is_mask_like and not is_outlined:
            self.skipped[name] = _MASK_LIKE
        else:
            self.facts[name] = found


def _mark(root: Path, rules: OutlineRules, case: Case) -> tuple[set[str], dict[int, Mark]]:
    scan = open_scan(root / case.name)
    regions = rules.regions(root, case, scan)
    # The folder's legend is not known yet, and a mark needs only to tell lesion from background.
    numbers = {region.label: class_of(region.label, rules.legend) != 0 for region in regions}
    return set(numbers), {
        frame: Mark(int(mask.sum()), _centroid(mask), scan.spacing_mm(mask))
        for frame, mask in rules.compose(regions, numbers, case, scan).items()
    }


def _outline_name(case: Case, file: Path) -> str:
    return next((own.file for own in case.masks if Path(own.file).name == file.name), file.name)


def _centroid(mask: np.ndarray) -> tuple[float, float] | None:
    rows, columns = np.nonzero(mask)
    return (float(rows.mean()), float(columns.mean())) if len(rows) else None


def _warn(message: str, reasons: Mapping[str, str]) -> None:
    if lines := [f"{name}: {why}" for name, why in reasons.items() if not is_clutter(name)]:
        logger.warning(message, bullets(lines))
