"""Which images must stay in one split: one patient's, and those that look alike."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from .cases import Case
from .lookalikes import alike_pairs
from .survey import Facts
from .turned import turned_pairs

ENOUGH_PATIENTS = 10
_AUGMENTED = re.compile(r"\.rf\.[0-9a-z]{16,}\.\w+$", re.IGNORECASE)  # Roboflow's copies of one source.


def form_groups(facts: Mapping[str, Facts], identities: Mapping[str, tuple[str, ...]]) -> dict[str, str]:
    """Return each image's group, named after the lowest fingerprint in it."""
    if not facts:
        return {}
    names, sets = list(facts), DisjointSet(facts)
    first_with: dict[str, str] = {}
    for name, item in facts.items():
        for link in (item.fingerprint, f"source {_AUGMENTED.sub('', name)}", *identities[name]):
            sets.merge(name, first_with.setdefault(link, name))
    for first, second in alike_pairs([item.signatures for item in facts.values()]):
        sets.merge(names[first], names[second])
    discs = [item.discs[:] for item in facts.values()]
    owners = [name for name, own in zip(names, discs, strict=True) for _ in own]
    for first, second in turned_pairs(np.concatenate(discs)):
        sets.merge(owners[first], owners[second])
    groups: dict[str, str] = {}
    for members in sets.subsets():
        groups |= dict.fromkeys(members, min(facts[name].fingerprint for name in members))
    return groups


def describe_identity(cases: Sequence[Case]) -> str:
    """Say how far a split of these cases can be trusted to keep patients apart."""
    kinds = [{name.partition(" ")[0] for name in case.identities} for case in cases]
    folders = sorted({name for case in cases for name in case.identities if name.startswith("folder")})
    guess = [
        f"Each of {len(folders)} subfolders, such as {name.partition(' ')[2]}/, is taken for one patient "
        "and stays in one split. If they are not patients, give --patient_pattern."
        for name in folders[:1]
    ]
    if not (unknown := sum(own.isdisjoint(("patient", "folder")) for own in kinds)):
        return "".join(guess) or "Every image's patient is known, and stays in one split."
    warning = (
        f"Patient identity is unknown for {unknown} of {len(cases)} images. Pictures that look alike "
        "stay in one split, but other views of a patient may not, which makes scores too high. "
        "A manifest names the patients, or --patient_pattern '^([^/]+)/' if each has a subfolder."
    )
    return " ".join([*guess, warning])


def advise_on_test(cases: Sequence[Case]) -> str:
    """Say so if too few outlined patients are held out for a test score to mean much."""
    patients = len({case.group for case in cases if case.split == "test" and case.masks})
    if patients >= ENOUGH_PATIENTS or not any(case.masks for case in cases):
        return ""
    return (
        f"Outlined patients held out for the test: {patients}, too few for a reliable score. "
        "Training with --folds 5 scores every patient that is not held out."
    )


def identical_files(cases: Sequence[Case]) -> list[list[str]]:
    """Return the names of each set of files in one group with the same pixels."""
    by_pixels = defaultdict(list)
    for case in cases:
        by_pixels[case.group, case.pixels_fingerprint].append(case.name)
    return [names for names in by_pixels.values() if len(names) > 1]
