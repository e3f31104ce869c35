"""Giving each case a side, so that no patient and no picture is on two."""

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
from .listed import SIDES

logger = logging.getLogger(__name__)


def remember_sides(cases: Iterable[Case]) -> dict[str, str]:
    """Map all that tells a case again to its side in earlier runs. Having been trained on comes first."""
    ordered = sorted(cases, key=lambda case: SIDES.index(case.side), reverse=True)
    return {key: case.side for case in ordered for key in (_name_key(case), *case.digests, *case.identities)}


def draw_sides(cases: Sequence[Case], *, seed: int, holdout: float, earlier: Mapping[str, str]) -> list[Case]:
    """Hold out a seeded share of the outlined groups, half to test and half to validate.

    Groups keep their `earlier` sides, so only new ones can make up the share. Outlined groups come first
    in the result, in seeded order.
    """
    groups = _grouped(cases)
    outlined = [name for name, group in groups.items() if any(case.masks for case in group)]
    outlined = [outlined[index] for index in randomness.stream(seed, "split").permutation(len(outlined))]
    sides = {name: side for name, group in groups.items() if (side := _inherited(group, earlier))}
    free = [name for name in outlined if name not in sides]
    spare = iter(free if "train" in map(sides.get, outlined) else free[:-1])
    for side in ("test", "val"):
        lacking = round(holdout / 2 * len(outlined)) - sum(sides.get(name) == side for name in outlined)
        sides |= dict.fromkeys(islice(spare, max(0, lacking)), side)
    order = dict.fromkeys([*outlined, *groups])
    return [replace(case, side=sides.get(name, "train")) for name in order for case in groups[name]]


def listed_leaks(cases: Sequence[Case], earlier: Mapping[str, str]) -> list[FileError]:
    """Name the cases whose file or patient the lists put on two sides, or hold out though it is `earlier`."""
    first_with: dict[str, Case] = {}
    leaks = []
    for case in cases:
        others = [first_with.setdefault(link, case) for link in (case.fingerprint, *case.identities)]
        if other := next((other for other in others if other.side != case.side), None):
            tie = "a copy of" if other.fingerprint == case.fingerprint else "of the same patient as"
            cause = f"it is in {case.side}, but is {tie} {other.name} in {other.side}. Keep them on one side."
            leaks.append(FileError(case.name, cause))
        elif case.side != "train" and "train" in map(earlier.get, case.digests):
            leaks.append(
                FileError(case.name, "--init_model trained on this held-out image. Move it to train.")
            )
    return leaks


def listed_lookalikes(cases: Sequence[Case]) -> dict[str, str]:
    """Name the cases to leave out, since the lists hold out a picture like theirs, each with the reason."""
    reasons: dict[str, str] = {}
    for group in _grouped(cases).values():
        kept = max(group, key=lambda case: SIDES.index(case.side))
        reason = f"it looks like {kept.name}, which is held out for {kept.side}"
        reasons |= {case.name: reason for case in group if case.side != kept.side}
    return reasons


def hide_outlines(cases: Sequence[Case], ratio: float, folder: Folder) -> list[Case]:
    """Keep the outlines of only the first training images: of the folder's list, or else by whole groups.

    A listed image counts even if it is left out, so that the same lines always keep their outlines.
    """
    listed = {name: side for name, side in (folder.listed or {}).items() if side}
    sides = listed | {case.name: case.side for case in cases}
    training = [name for name, side in sides.items() if side == "train"]
    count = math.floor(Fraction(str(ratio)) * len(training))  # As a float, 0.29 * 100 is under 29.
    if not count:
        raise UserError(
            f"--labeled_ratio {ratio} of {len(training)} training images keeps no outline. Raise it."
        )
    rest = set(training[count:])
    whole = set() if folder.has_sides else {case.group for case in cases if case.name not in rest}
    return [replace(c, masks=()) if c.name in rest and c.group not in whole else c for c in cases]


def _grouped(cases: Iterable[Case]) -> dict[str, list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        groups[case.group].append(case)
    return groups


def _inherited(group: Sequence[Case], earlier: Mapping[str, str]) -> str | None:
    """Go by content and patient or, for files that were saved again, by name."""
    keys = [key for case in group for key in (*case.digests, *case.identities) if key in earlier]
    sides = {earlier[key] for key in keys or map(_name_key, group) if key in earlier}
    side = min(sides, key=SIDES.index, default=None)
    if len(sides) > 1:
        names = bullets((case.name for case in group), limit=5)
        logger.warning(
            "These were on different sides but are now one group, which goes to %s:%s", side, names
        )
    return side


def _name_key(case: Case) -> str:
    return f"file {case.name}"
