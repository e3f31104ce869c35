"""Which images must stay in one split: one patient's, and those that look alike."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from scipy.cluster.hierarchy import DisjointSet

from ..errors import UserError
from ..formats.lists import fold
from .cases import Case
from .lookalikes import alike_pairs
from .survey import Facts

ENOUGH_PATIENTS = 10
_PLACEHOLDER = re.compile(
    r"[\W_0x]*|anon(ym(ous|i[sz]ed)?)?|de-?identified|unknown|none|null|n/?a"
    r"|no[ _]?id|patient[ _]?(id)?|id|removed|redacted"
)


def identify(
    facts: Mapping[str, Facts], listed: Mapping[str, str], pattern: str | None
) -> dict[str, tuple[str, ...]]:
    """Return what names each image's patient: the manifest, the pattern and DICOM. It may be nothing.

    A DICOM file without a real PatientID is known by its study.
    """
    by_pattern = {name: _matched(pattern, name) for name in facts} if pattern else {}
    if pattern and not any(by_pattern.values()):
        raise UserError(f"--patient_pattern {pattern} matches no image's path, such as {next(iter(facts))}.")
    patients = _informative({name: item.patient for name, item in facts.items()}, len(facts))
    studies = _informative({name: item.study for name, item in facts.items()}, len(facts))
    sources = (
        {name: f"patient {value}" for name, value in _cleaned(listed).items()},
        {name: f"patient {value}" for name, value in by_pattern.items() if value},
        {name: f"study {value}" for name, value in studies.items()}
        | {name: f"patient {value}" for name, value in patients.items()},
    )
    return {name: tuple(dict.fromkeys(ids[name] for ids in sources if name in ids)) for name in facts}


def form_groups(facts: Mapping[str, Facts], identities: Mapping[str, tuple[str, ...]]) -> dict[str, str]:
    """Return each image's group, named after the lowest fingerprint in it."""
    names, sets = list(facts), DisjointSet(facts)
    first_with: dict[str, str] = {}
    for name, item in facts.items():
        for link in (item.fingerprint, *identities[name]):
            sets.merge(name, first_with.setdefault(link, name))
    for first, second in alike_pairs([item.signatures for item in facts.values()]) if facts else ():
        sets.merge(names[first], names[second])
    groups: dict[str, str] = {}
    for members in sets.subsets():
        groups |= dict.fromkeys(members, min(facts[name].fingerprint for name in members))
    return groups


def describe_identity(cases: Sequence[Case]) -> str:
    """Say how far a split of these cases can be trusted to keep patients apart."""
    unknown = sum(not any(name.startswith("patient") for name in case.identities) for case in cases)
    if not unknown:
        return "Every image's patient is known, and stays in one split."
    return (
        f"Patient identity is unknown for {unknown} of {len(cases)} images. Pictures that look alike "
        "stay in one split, but other views of a patient may not, which makes scores too high. "
        "A manifest names the patients, or --patient_pattern '^([^/]+)/' if each has a subfolder."
    )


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


def _matched(pattern: str, name: str) -> str:
    match = re.search(pattern, name, re.IGNORECASE)
    return fold(" ".join(filter(None, match.groups())) or match[0]) if match else ""


def _cleaned(values: Mapping[str, str]) -> dict[str, str]:
    folded = {name: fold(value.strip()) for name, value in values.items()}
    return {name: value for name, value in folded.items() if not _PLACEHOLDER.fullmatch(value)}


def _informative(values: Mapping[str, str], images: int) -> dict[str, str]:
    """Leave out placeholders. An anonymiser may write any one value into every file."""
    known = _cleaned(values)
    return {} if len(set(known.values())) == 1 and 2 * len(known) > images else known
