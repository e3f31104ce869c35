"""Keeping the images that a model has met out of its headline score."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from ..dataset.cases import ROLES, Case
from ..dataset.inspection import Inspection
from ..dataset.patients import own_folders
from ..dataset.traces import roles_by_patient, roles_by_picture
from ..formats.lists import fold
from ..model.stored import StoredModel
from .scoring import ScoredCase
from .summary import summarize

logger = logging.getLogger(__name__)

APART = {
    "train": ("trained_on", "Trained on, with their outlines"),
    "hidden": ("trained_on_unlabeled", "Trained on, without their outlines"),
    "val": ("validated_on", "Validated on"),
}
"""The roles that stay out of the headline, with their key in `metrics.json` and their title."""


def roles_of(inspection: Inspection, model: StoredModel) -> dict[str, str]:
    """Return the part that each image played in making a model, by fingerprint.

    An image that the model never met has the closest role of its patient, its copies and its look-alikes.
    """
    cases, known = inspection.cases, model.roles
    met = {case.name: known[digest] for case in cases for digest in case.digests if digest in known}
    others = {case.name: case for case in cases if case.name not in met}
    patterns = {name: inspection.facts[name].signatures[:][:, 0] for name in others}
    names = {name: _names_of(case, inspection.facts[name].patient) for name, case in others.items()}
    found = [met]
    for traces in model.provenance.get("traces", ()) if others else ():
        found += [roles_by_picture(patterns, traces), roles_by_patient(names, traces)]
    if related := {name for own in found[1:] for name in own}:
        logger.info("%d new files show a patient or a picture that the model knows.", len(related))
    roles = [(own[case.name], case.group) for own in found for case in cases if case.name in own]
    by_group = {group: role for role, group in sorted(roles, key=lambda item: -ROLES.index(item[0]))}
    return {c.fingerprint: met.get(c.name, by_group[c.group]) for c in cases if c.group in by_group}


def _names_of(case: Case, patient_id: str) -> set[str]:
    """A folder of one or two patients shows neither that their IDs are real nor that they have subfolders."""
    named = [name.partition(" ")[2] for name in case.identities if name.startswith("patient")]
    guessed = [name.partition(" ")[2] for name in case.identities] + ([] if named else own_folders(case.name))
    return {*guessed, fold(patient_id.strip())} - {""}


def select_split(inspection: Inspection, split: str, seen_as: Mapping[str, str]) -> list[Case]:
    """Return the outlined cases of a split, which the folder defines, or else the model's own run."""

    def role(case: Case) -> str | None:
        seen = seen_as.get(case.fingerprint)
        if not inspection.folder.has_splits:
            return inspection.folder.held_out.get(case.name, seen)
        return "hidden" if case.split == "train" and seen != "train" else case.split

    unlisted = inspection.folder.unlisted if split == "all" else ()
    cases = (case for case in inspection.cases if case.masks and case.name not in unlisted)
    return [case for case in cases if split in ("all", role(case))]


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
