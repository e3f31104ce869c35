"""Keeping the images that a model has met out of its headline score."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..dataset.cases import ROLES, Case
from ..dataset.inspection import Inspection
from .scoring import ScoredCase
from .summary import summarize

APART = {
    "train": ("trained_on", "Trained on, with their outlines"),
    "hidden": ("trained_on_unlabeled", "Trained on, without their outlines"),
    "val": ("validated_on", "Validated on"),
}
"""The roles that stay out of the headline, with their key in `metrics.json` and their title."""


def roles_of(cases: Sequence[Case], known: Mapping[str, str]) -> dict[str, str]:
    """Give an image that the model never met the closest role of its patient's or its look-alikes."""
    met = {case: known[digest] for case in cases for digest in case.digests if digest in known}
    by_group = {case.group: met[case] for case in sorted(met, key=lambda case: -ROLES.index(met[case]))}
    return {case.fingerprint: met.get(case, by_group[case.group]) for case in cases if case.group in by_group}


def select_split(inspection: Inspection, split: str, seen_as: Mapping[str, str]) -> list[Case]:
    """Return the outlined cases of a split, which the folder's lists define, or else the model's own run."""

    def role(case: Case) -> str | None:
        seen = seen_as.get(case.fingerprint)
        if not inspection.folder.has_splits:
            return seen
        return "hidden" if case.split == "train" and seen != "train" else case.split

    return [case for case in inspection.cases if case.masks and split in ("all", role(case))]


def set_apart(
    scored: Sequence[ScoredCase], split: str, seen_as: Mapping[str, str]
) -> tuple[list[ScoredCase], dict[str, dict[str, Any]]]:
    """Return the headline's cases, and a summary of the others by their role."""
    # Asking for the hidden or the validation outlines by name is asking for their score.
    parts: dict[str, list[ScoredCase]] = {role: [] for role in APART if role == "train" or role != split}
    main: list[ScoredCase] = []
    for item in scored:
        parts.get(seen_as.get(item.case.fingerprint, ""), main).append(item)
    return main, {role: summarize(part) for role, part in parts.items() if part}
