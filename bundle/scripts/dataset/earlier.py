"""The earlier runs whose split a folder inherits: those on the folder itself, and those on its images."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from .cases import Case
from .patients import match_patient
from .survey import Facts

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class EarlierRun:
    """A run's cases. With `has_same_paths`, their names and its pattern mean the same in this folder."""

    cases: Sequence[Case]
    patient_pattern: str | None
    has_same_paths: bool


def related_runs(runs: Sequence[EarlierRun], facts: Mapping[str, Facts]) -> list[EarlierRun]:
    """Return the runs on this folder, and those that knew any of its images under any name."""
    digests = {digest for item in facts.values() for digest in (item.fingerprint, item.pixels_fingerprint)}
    related = []
    for run in runs:
        shared = [case for case in run.cases if digests.intersection(case.digests)]
        in_place = sum(case.name in facts for case in shared)
        if run.has_same_paths or shared:
            related.append(replace(run, has_same_paths=run.has_same_paths or 2 * in_place > len(shared)))
    return related


def inherited_pattern(runs: Sequence[EarlierRun], facts: Mapping[str, Facts]) -> str | None:
    """Return the newest `--patient_pattern` that still fits the images' paths."""
    for run in reversed(runs):
        pattern = run.patient_pattern
        if pattern and run.has_same_paths and any(match_patient(pattern, name) for name in facts):
            logger.info(
                "An earlier run on these images had --patient_pattern %s, which still holds.", pattern
            )
            return pattern
    return None
