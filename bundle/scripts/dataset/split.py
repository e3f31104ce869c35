"""Giving each case a split, so that no patient and no picture is in two."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import islice

from .. import randomness
from ..errors import FileError, UserError, bullets
from .cases import Case
from .folder import Folder
from .listed import SPLITS

logger = logging.getLogger(__name__)


def remember_splits(cases: Iterable[Case], *, in_place: Iterable[Case] = ()) -> dict[str, str]:
    """Map all that tells a case again to its split in earlier runs. Having been trained on comes first.

    The cases `in_place` are also known by their names.
    """
    known = [(key, case.split) for case in cases for key in _content_keys(case)]
    known += [(_name_key(case), case.split) for case in in_place]
    return dict(sorted(known, key=lambda item: SPLITS.index(item[1]), reverse=True))


def draw_splits(
    cases: Sequence[Case], *, seed: int, holdout: float, earlier: Mapping[str, str]
) -> list[Case]:
    """Hold out a seeded share of the outlined groups, half to test and half to validate.

    A group with a case that is held out already stays so, and a split that has such outlines gains no others.
    The rest keep their `earlier` splits, so only new ones can make up the share. Outlined groups come first
    in the result, in seeded order.
    """
    groups = _grouped(cases)
    outlined = [name for name, group in groups.items() if any(case.masks for case in group)]
    outlined = [outlined[index] for index in randomness.stream(seed, "split").permutation(len(outlined))]
    given = {case.split for case in cases if case.masks}
    splits = {name: split for name, group in groups.items() if (split := _inherited(group, earlier))}
    free = [name for name in outlined if name not in splits]
    spare = iter(free if "train" in map(splits.get, outlined) else free[:-1])
    for split in (split for split in ("test", "val") if split not in given):
        lacking = round(holdout / 2 * len(outlined)) - sum(splits.get(name) == split for name in outlined)
        splits |= dict.fromkeys(islice(spare, max(0, lacking)), split)
    order = dict.fromkeys([*outlined, *groups])
    return [replace(case, split=splits.get(name, "train")) for name in order for case in groups[name]]


def listed_leaks(cases: Sequence[Case], earlier: Mapping[str, str]) -> list[FileError]:
    """Name the cases whose file or patient the lists put in two splits, or hold out against `earlier`."""
    first_with: dict[str, Case] = {}
    leaks = []
    for case in cases:
        others = [first_with.setdefault(link, case) for link in (case.fingerprint, *case.identities)]
        if other := next((other for other in others if other.split != case.split), None):
            tie = "a copy of" if other.fingerprint == case.fingerprint else "of the same patient as"
            cause = (
                f"it is in {case.split}, but is {tie} {other.name} in {other.split}. Keep them in one split."
            )
            leaks.append(FileError(case.name, cause))
        elif case.split != "train" and "train" in map(earlier.get, case.digests):
            leaks.append(
                FileError(case.name, "--init_model trained on this held-out image. Move it to train.")
            )
    return leaks


def listed_lookalikes(cases: Sequence[Case]) -> dict[str, str]:
    """Name the cases to leave out, since the lists hold out a picture like theirs, each with the reason."""
    reasons: dict[str, str] = {}
    for group in _grouped(cases).values():
        kept = max(group, key=lambda case: SPLITS.index(case.split))
        reason = f"it looks like {kept.name}, which is held out for {kept.split}"
        reasons |= {case.name: reason for case in group if case.split != kept.split}
    return reasons


def hide_outlines(cases: Sequence[Case], ratio: float, folder: Folder) -> list[Case]:
    """Keep the outlines of only the first training images: of the folder's list, or else by whole groups.

    A listed image counts even if it is left out, so that the same lines always keep their outlines.
    """
    splits = folder.given_splits | {case.name: case.split for case in cases}
    training = [name for name, split in splits.items() if split == "train"]
    count = math.floor(Fraction(str(ratio)) * len(training))  # As a float, 0.29 * 100 is under 29.
    if not count:
        raise UserError(
            f"--labeled_ratio {ratio} of {len(training)} training images keeps no outline. Raise it."
        )
    rest = set(training[count:])
    whole = set() if folder.has_splits else {case.group for case in cases if case.name not in rest}
    return [replace(c, masks=()) if c.name in rest and c.group not in whole else c for c in cases]


def _grouped(cases: Iterable[Case]) -> dict[str, list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        groups[case.group].append(case)
    return groups


def _inherited(group: Sequence[Case], earlier: Mapping[str, str]) -> str | None:
    """Go by content and patient or, for files that were saved again, by name."""
    if (given := max((case.split for case in group), key=SPLITS.index)) != "train":
        return given
    keys = [key for case in group for key in _content_keys(case) if key in earlier]
    splits = {earlier[key] for key in keys or map(_name_key, group) if key in earlier}
    split = min(splits, key=SPLITS.index, default=None)
    if len(splits) > 1:
        names = bullets((case.name for case in group), limit=5)
        logger.warning(
            "These were in different splits but are now one group, which goes to %s:%s", split, names
        )
    return split


def _content_keys(case: Case) -> list[str]:
    return [*case.digests, *case.identities]


def _name_key(case: Case) -> str:
    return f"file {case.name}"
