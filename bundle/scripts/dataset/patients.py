"""What names an image's patient: the manifest, a pattern, DICOM, or else a subfolder."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Protocol

from ..errors import UserError
from ..formats.lists import fold
from .folder import Folder
from .naming import split_named, telling, words_of

_PLACEHOLDER = re.compile(
    r"[\W_x]*|anon(ym(ous|i[sz]ed)?)?|de-?identified|unknown|none|null|nan|#?n/?a"
    r"|no[ _]?id|patient[ _]?(id)?|id|removed|redacted"
)
_ZEROS = re.compile(r"[\W_0x]*")
_FEW_FILES = 4
_PATIENT_FOLDER = re.compile(r"(p|pt|pat|patient|case|sub|subj|subject|id|mrn)[ _-]?\d+")
_CATEGORY = re.compile(
    r"(benign|malignant|(ab)?normal|healthy|positive|negative|cancer|tumou?r|lesion|nodule|cyst|mass|class"
    r"|[bt]i|([bt]i)?rad|grade|type|site|hospital|cent(er|re)|scanner|batch|round|fold|(un)?labell?ed|set"
    r"|breast|thyroid|liver|kidney|spleen|(gall)?bladder|pancrea|heart|lung|ovary|uterus|other|.)s?"
)
_SOME_FOLDERS, _MANY_FOLDERS, _FILES_OF_A_PATIENT = 5, 12, 50


class _Header(Protocol):
    @property
    def patient(self) -> str: ...

    @property
    def study(self) -> str: ...


def identify(facts: Mapping[str, _Header], folder: Folder, pattern: str | None) -> dict[str, tuple[str, ...]]:
    """Return what names each image's patient. It may be nothing.

    A DICOM file without a real PatientID is known by its study. Subfolders count only where nothing names
    the patient, and never against a split that the user gave.
    """
    by_pattern = {name: match_patient(pattern, name) for name in facts} if pattern else {}
    if pattern and facts and not any(by_pattern.values()):
        raise UserError(f"--patient_pattern {pattern} matches no image's path, such as {next(iter(facts))}.")
    patients = _informative({name: item.patient for name, item in facts.items()})
    studies = _cleaned({name: item.study for name, item in facts.items()})
    if len(set(studies.values())) == 1 and 2 * len(studies) > len(facts):  # An anonymiser's.
        studies = {}
    sources = [
        {name: f"patient {value}" for name, value in _cleaned(folder.patients).items()},
        {name: f"patient {value}" for name, value in by_pattern.items() if value},
        {name: f"study {value}" for name, value in studies.items()}
        | {name: f"patient {value}" for name, value in patients.items()},
    ]
    if not pattern:
        sources.append(
            _uncontradicted(_patient_folders(list(facts)), patients | _cleaned(folder.patients), folder)
        )
    return {name: tuple(dict.fromkeys(ids[name] for ids in sources if name in ids)) for name in facts}


def match_patient(pattern: str, name: str) -> str:
    """Return what `--patient_pattern` finds in a path."""
    match = re.search(pattern, name, re.IGNORECASE)
    return fold(" ".join(filter(None, match.groups())) or match[0]) if match else ""


def own_folders(name: str) -> list[str]:
    """Return the folders around a file that are not named after a kind of file, a split or a diagnosis."""

    def is_general(part: str) -> bool:
        words = telling(words_of(part))
        is_category = any(map(str.isalpha, words)) and all(map(_CATEGORY.fullmatch, words))
        return not words or bool(split_named(part)) or (is_category and max(map(len, words)) > 1)

    return [fold(part) for part in name.split("/")[:-1] if not is_general(part)]


def _patient_folders(names: Sequence[str]) -> dict[str, str]:
    """Take the folders named like `p01`, or else the first level that has too many to be classes."""
    paths = {name: own_folders(name) for name in names}
    found = {name: next(filter(_PATIENT_FOLDER.fullmatch, own), "") for name, own in paths.items()}
    for depth in range(max(map(len, paths.values()), default=0)):
        level = {name: own[depth] for name, own in paths.items() if len(own) > depth and not found[name]}
        sizes = Counter(level.values())
        if len(sizes) >= _MANY_FOLDERS or (len(sizes) >= _SOME_FOLDERS and _are_personal(sizes)):
            found |= level
            break
    return {name: f"folder {part}" for name, part in found.items() if part}


def _are_personal(sizes: Mapping[str, int]) -> bool:
    are_numbered = all(re.search(r"\d.|.\d", name) for name in sizes)
    return are_numbered or statistics.median(sizes.values()) <= _FILES_OF_A_PATIENT


def _uncontradicted(
    guessed: Mapping[str, str], patients: Mapping[str, str], folder: Folder
) -> dict[str, str]:
    """Keep the subfolders that hold an image of unknown identity, and neither two patients nor two splits."""
    members, kept = defaultdict(list), dict[str, str]()
    for name, subfolder in guessed.items():
        members[subfolder].append(name)
    given = folder.given_splits
    for subfolder, names in members.items():
        is_one = all(len({known[name] for name in names if name in known}) < 2 for known in (patients, given))
        if is_one and any(name not in patients for name in names):
            kept |= dict.fromkeys(names, subfolder)
    return kept


def _cleaned(values: Mapping[str, str]) -> dict[str, str]:
    folded = {name: fold(value.strip()) for name, value in values.items()}
    return {name: value for name, value in folded.items() if not _PLACEHOLDER.fullmatch(value)}


def _informative(ids: Mapping[str, str]) -> dict[str, str]:
    """Leave out placeholders. An anonymiser may write any one value into most files, and often zeros."""
    known = _cleaned(ids)
    counts = Counter(known.values())
    is_counted = any(re.fullmatch(r"0*[1-9]\d{0,2}", value) for value in counts)
    fillers = {value for value in counts if _ZEROS.fullmatch(value) and not is_counted}
    fillers |= {v for v, n in counts.items() if 2 * n > len(ids) and (n > _FEW_FILES or len(counts) == 1)}
    return {name: value for name, value in known.items() if value not in fillers}
