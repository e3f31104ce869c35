"""The order in which to outline, and advice on what is still lacking."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ..dataset.groups import ENOUGH_PATIENTS
from ..dataset.patients import identify
from ..errors import FileError, reading
from ..formats import dicom
from ..formats.kinds import Kind, kind_of
from .archive import Archive, Entry

LESIONS, NORMALS = 25, 10
"""How many of each the default recipe was measured with."""
_SPREAD = 500


class _Header(NamedTuple):
    patient: str = ""
    study: str = ""


class Queue:
    """The scans in a shuffled order, in which each patient has a turn before any has another.

    Only the first few hundred are spread so, since their patients must be read from the files.
    """

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        shuffled = [archive.entries[key] for key in sorted(archive.entries)]
        done, todo = ([e for e in shuffled if (e.state == "todo") is wanted] for wanted in (False, True))
        headers = {entry.name: self._header(entry) for entry in (*done, *todo[:_SPREAD])}
        identities = identify(headers, archive.folder, archive.options.patient_pattern)
        self._patients = {name: own[0] for name, own in identities.items() if own}
        counts, turns = Counter[str](), {}
        for name in headers:
            counts[patient := self._patients.get(name, name)] += 1
            turns[name] = counts[patient]
        first = sorted(todo[:_SPREAD], key=lambda entry: turns[entry.name])
        self._order = {entry.key: entry for entry in (*first, *todo[_SPREAD:], *done)}

    def __iter__(self) -> Iterator[Entry]:
        return iter((self._order | self._archive.entries).values())

    def advice(self) -> Iterator[str]:
        """Say what a good training set still lacks."""
        done = [entry for entry in self if entry.has_lesion]
        states = Counter(entry.state for entry in done)
        if (lacking := LESIONS - states["outlined"]) > 0:
            yield f"Outline {lacking} more with a lesion."
        if (lacking := NORMALS - states["normal"]) > 0:
            yield f"Tick {lacking} more as normal, if you have such scans."
        if not self._patients:
            yield "No file names its patient, so scores may be too high. See --patient_pattern."
        patients = len(
            {self._patients.get(entry.name, entry.name) for entry in done if entry.state == "outlined"}
        )
        tested = round(self._archive.options.holdout / 2 * patients)
        if patients and tested < ENOUGH_PATIENTS and not self._archive.folder.given_splits:
            yield f"Test patients with a lesion: about {tested}. A reliable score needs {ENOUGH_PATIENTS}."

    def _header(self, entry: Entry) -> _Header:
        with suppress(FileError), reading(path := self._archive.root / entry.name):
            if kind_of(path) is Kind.DICOM:
                header = dicom.read_header(path)
                return _Header(*(dicom.as_text(header.get(tag)) for tag in ("PatientID", "StudyInstanceUID")))
        return _Header()
