"""Reading everything in a folder, and keeping all that is wrong with it for one message."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..errors import FileError, UserError, bullets
from .cases import Case, OutlineRules, scorable
from .earlier import EarlierRun, inherited_pattern, related_runs
from .folder import ORPHAN, Folder, is_clutter
from .groups import form_groups
from .legend import fit_legend, plain
from .marks import Mark, Tracing, trace
from .patients import identify
from .strays import advise_on_pairing
from .survey import Facts, survey
from .typos import likely_typos
from .workers import attempt_all

logger = logging.getLogger(__name__)

_UNLISTED = "it is in no list"
_GUIDED = "it began as a model's mask, so it may be trained on but never scored against"
_MASK_LIKE = "it looks like a mask but is not named like one. See --mask_suffix and --labels_dir"


class Inspection:
    """Decodes a folder's images, and then whichever outlines it is asked to.

    Args:
        folder: The files.
        patient_pattern: Finds the patient in an image's path. By default it is an earlier run's.
        cache_dir: Keeps what each image shows for later runs.
        history: Earlier runs, on any folder.

    Attributes:
        cases: The usable images, in the splits that the user gave them, or else in `train`. They have
            only the outlines that a score may rest on.
        facts: What each of them shows.
        earlier: The runs of `history` that were on this folder, or on some of its images.
        marks: For each case whose outline was read, the mark on each labelled frame.
        labels: How many cases use each label.
        skipped: The files that are not used, with the reason.
        failed: The files that cannot be used, with the cause.
        problems: The faults that stop training and scoring. A broken unlabelled image is not one.
    """

    def __init__(
        self,
        *,
        folder: Folder,
        patient_pattern: str | None = None,
        cache_dir: Path | str | None = None,
        history: Sequence[EarlierRun] = (),
    ) -> None:
        self.folder = folder
        self.facts: dict[str, Facts] = {}
        self.marks: dict[str, dict[int, Mark]] = {}
        self.labels: Counter[str] = Counter()
        names = list(folder.images if folder.listed is None else folder.listed)
        self.skipped = folder.skipped | dict.fromkeys(sorted(folder.images.keys() - set(names)), _UNLISTED)
        self.failed: dict[str, str] = {}
        self.problems: list[UserError] = []
        for problem in folder.problems:
            self.refuse(problem)
        for name, found in zip(names, survey((folder.root / n for n in names), cache_dir), strict=True):
            self._enter(name, found)
        self.earlier = related_runs(history, self.facts)
        self.cases = self._cases(patient_pattern or inherited_pattern(self.earlier, self.facts))
        for case in self.cases:
            self.skipped |= {own.file: _GUIDED for own in folder.images[case.name] if own not in case.masks}

    @property
    def refused(self) -> set[object]:
        """The names of the files that stop training."""
        return {problem.name for problem in self.problems if isinstance(problem, FileError)}

    @property
    def pairing_advice(self) -> str:
        """How to give the images outlines, going by the masks that were found without one."""
        strays = [name for name, why in self.skipped.items() if why in (_MASK_LIKE, ORPHAN)]
        return advise_on_pairing(self.facts, strays)

    def for_training(self, case: Case) -> Case:
        """Return a case with all its outlines."""
        for own in (own for own in self.folder.images[case.name] if own not in case.masks):
            self.skipped.pop(own.file, None)
        return replace(case, masks=self.folder.images[case.name])

    def refuse(self, problem: FileError) -> None:
        """Record a fault that stops training."""
        self.problems.append(problem)
        self.failed.setdefault(str(problem.name), problem.cause)

    def read_outlines(
        self, cases: Sequence[Case], rules: OutlineRules, *, is_truth: bool = True
    ) -> OutlineRules:
        """Read these cases' outlines. Return the rules with a legend that covers their labels.

        Unless they are the truth, an unlikely mask is only a tool's mistake, which is there to be scored.
        """
        tracings, files = self._trace([case for case in cases if case.masks], rules), defaultdict(set)
        for tracing in tracings.values():
            self.labels.update(list(tracing.files))
            for label, own in tracing.files.items():
                files[label].update(own)
        self._refuse_typos(tracings, rules.legend)
        try:
            rules = replace(rules, legend=fit_legend(files, rules.legend))
        except UserError as error:
            self.problems.append(error)
            is_truth = False
        for name, tracing in tracings.items():
            self.marks[name] = tracing.marks(rules.legend)
            for cause in dict.fromkeys(tracing.faults(rules.legend)) if is_truth else ():
                self.refuse(FileError(name, cause))
        return rules

    def is_ignored(self, case: Case) -> bool:
        """Say whether a case's outline was read, and ignores every pixel."""
        return self.marks.get(case.name) == {}

    def announce(self) -> None:
        """Name the files that go unused, then raise `UserError` with every problem, if there is one."""
        if unlisted := sum(why == _UNLISTED for why in self.skipped.values()):
            logger.info("%d images are in no list, and are not used.", unlisted)
        for note in self.folder.notes:
            logger.warning("%s", note)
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

    def _cases(self, patient_pattern: str | None) -> list[Case]:
        identities, splits = identify(self.facts, self.folder, patient_pattern), self.folder.given_splits
        groups = form_groups(self.facts, identities)
        return [
            Case(
                name=name,
                masks=scorable(self.folder.root, self.folder.images[name]),
                split=splits.get(name, "train"),
                fingerprint=facts.fingerprint,
                pixels_fingerprint=facts.pixels_fingerprint,
                sketches=facts.sketches,
                group=groups[name],
                identities=identities[name],
            )
            for name, facts in self.facts.items()
        ]

    def _trace(self, cases: Sequence[Case], rules: OutlineRules) -> dict[str, Tracing]:
        root, tracings = self.folder.root, {}
        for case, found in zip(
            cases, attempt_all(partial(trace, root, rules, self.facts), cases), strict=True
        ):
            if isinstance(found, FileError):
                file = Path(str(found.name))
                where = "" if file == root / case.name else f"{_outline_name(case, file)}: "
                self.refuse(FileError(case.name, where + found.cause))
            elif isinstance(found, UserError):
                raise found
            else:
                tracings[case.name] = found
        return tracings

    def _refuse_typos(self, tracings: Mapping[str, Tracing], known: Mapping[str, int]) -> None:
        counts = Counter(label for own in tracings.values() for label in set(map(plain, own.files)))
        typos = likely_typos(counts, known)
        for name, tracing in tracings.items() if typos else ():
            for label, files in tracing.files.items():
                if word := typos.get(plain(label)):
                    remedy = "Correct it or, if it is a class of its own, name every class in --classes."
                    cause = f"{files[0]}: its label {label!r} looks like a typo for {word!r}. {remedy}"
                    self.refuse(FileError(name, cause))


def _outline_name(case: Case, file: Path) -> str:
    return next((own.file for own in case.masks if Path(own.file).name == file.name), file.name)


def _warn(message: str, reasons: Mapping[str, str]) -> None:
    if lines := [f"{name}: {why}" for name, why in reasons.items() if not is_clutter(name, why)]:
        logger.warning(message, bullets(lines))
