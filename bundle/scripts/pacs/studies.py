"""Listing all the ultrasound studies of a PACS that may cut a list short, with or without saying so."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta
from fnmatch import fnmatchcase
from typing import NamedTuple

from pydicom import Dataset

from ..formats.dicom import as_text
from .archive import Archive, OutageError, TooManyError

Days = tuple[date | None, date | None]
"""The first and the last day. Either may be open."""

_EARLIEST, _DAY = date(1900, 1, 1), timedelta(days=1)


class _Listing(NamedTuple):
    days_by_uid: dict[str, date | None]
    is_said_to_be_cut: bool


class StudySearch:
    """Checks each list against those of the days before, on and after its middle one.

    If these hold a study that it lacks, it was cut, and they are checked in their turn.

    Args:
        archive: The PACS.
        description: Text that a study's description holds. A PACS may misread all but plain letters and
            digits, or ignore the key, so it is asked for those alone, and its answers are checked here.

    Attributes:
        crowded_days: The days that alone have as many studies as the PACS will list, so some may be missing.
    """

    def __init__(self, archive: Archive, description: str) -> None:
        self._archive = archive
        self._most = 0  # The length at which the PACS has cut a list without saying so, once it has.
        self._asked = description and re.sub("[^A-Za-z0-9]+", "*", f"*{description}*")
        self._wanted = f"*{description.casefold().replace('[', '[[]')}*"
        self._found: dict[str, date | None] = {}
        self.crowded_days: list[date] = []

    def newest_first(self, days: Days) -> list[str]:
        """Return the UIDs of the studies."""
        self._complete(days, self._ask(days))
        return sorted(self._found, key=lambda uid: (self._found[uid] or date.min, uid), reverse=True)

    def _ask(self, days: Days) -> _Listing:
        text = "-".join(f"{day:%Y%m%d}" if day else "" for day in days) if any(days) else ""
        keys = {"StudyDescription": self._asked} if self._asked else {}
        try:
            matches = self._archive.find("STUDY", ModalitiesInStudy="US", StudyDate=text, **keys)
            is_cut = False
        except TooManyError as error:
            matches, is_cut = error.matches, True
        studies = {str(match.get("StudyInstanceUID", "")): match for match in matches}
        dated = {uid: _day(match.get("StudyDate")) for uid, match in studies.items()}
        self._found |= {uid: dated[uid] for uid, match in studies.items() if self._is_wanted(match)}
        return _Listing(dated, is_cut)

    def _is_wanted(self, match: Dataset) -> bool:
        said = as_text(match.get("StudyDescription")).casefold()
        return "StudyDescription" not in match or fnmatchcase(said, self._wanted)

    def _complete(self, days: Days, listing: _Listing) -> None:
        studies, is_cut = listing
        if not is_cut and len(studies) < (self._most or 1):
            return
        first, last = days[0] or _EARLIEST, days[1] or date.today() + _DAY
        if first >= last:
            if not studies:  # No split would help, and there are 46,000 days to try.
                raise OutageError("it is out of resources, even for a search of one day")
            self.crowded_days += [first] if is_cut or self._most else []
            return
        parts = {part: self._ask(part) for part in _thirds(first, last, studies.values())}
        if not is_cut:
            if all(own.days_by_uid.keys() <= studies.keys() for own in parts.values()):
                return
            self._most = len(studies)
        for part, own in parts.items():
            self._complete(part, own)


def _thirds(first: date, last: date, days: Iterable[date | None]) -> list[Days]:
    known = sorted(day for day in days if day and first <= day <= last)
    middle = known[len(known) // 2] if known else first + (last - first) // 2
    return [(a, b) for a, b in ((first, middle - _DAY), (middle, middle), (middle + _DAY, last)) if a <= b]


def _day(text: object) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(str(text).replace(".", ""))
    return None
