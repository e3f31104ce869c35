"""Finding ultrasound in a PACS, and fetching what a folder lacks."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import islice

from pydicom import Dataset
from tqdm import tqdm

from .archive import Archive, Instance, RefusalError, TooManyError
from .inbox import CAPTURE_CLASSES, ULTRASOUND_CLASSES, DiskError, Inbox, UnfitError, is_uid

_EARLIEST = date(1900, 1, 1)


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which scans to fetch.

    Attributes:
        dates: The first and the last day of the studies. Either may be open.
        description: Text that a study's description holds. `*` and `?` are wildcards.
        limit: How many scans at most, those of the newest studies first.
    """

    dates: tuple[date | None, date | None] = (None, None)
    description: str = ""
    limit: int | None = None


class Puller:
    """Fetches a selection. After an outage or a kill, `pull` goes on where it stopped.

    Attributes:
        fetched: The scans that came.
        present: The scans that were here already.
        failed: Why each of the others, by its UID or its study's, did not come.
    """

    def __init__(self, archive: Archive, inbox: Inbox, selection: Selection) -> None:
        self._archive, self._inbox, self._selection = archive, inbox, selection
        self.fetched: set[Instance] = set()
        self.present: set[Instance] = set()
        self.failed: dict[str, str] = {}

    def pull(self) -> None:
        """Fetch all that is missing. One scan that fails stops no other."""
        studies = {
            str(match.get("StudyInstanceUID", "")): str(match.get("StudyDate", ""))
            for match in self._studies(*self._selection.dates)
        }
        newest_first = sorted(filter(is_uid, studies), key=lambda uid: (studies[uid], uid), reverse=True)
        with tqdm(newest_first, unit="study", disable=None, leave=False) as progress:
            scans = (scan for study in progress for scan in self._scans(study))
            for scan in islice(scans, self._selection.limit):
                self._fetch(scan)
                progress.set_postfix(fetched=len(self.fetched), present=len(self.present), refresh=False)

    def _studies(self, first: date | None, last: date | None) -> list[Dataset]:
        """Where the PACS cuts a list short, ask for each half of the time."""
        days = "-".join(f"{day:%Y%m%d}" if day else "" for day in (first, last)) if first or last else ""
        words = self._selection.description
        try:
            return self._archive.find(
                "STUDY", ModalitiesInStudy="US", StudyDate=days, StudyDescription=words and f"*{words}*"
            )
        except TooManyError as error:
            first, last = first or _EARLIEST, last or date.today() + timedelta(days=1)
            if first >= last:
                self.failed[f"The studies of {first}"] = f"{error}. Narrow them by --description"
                return []
        middle = first + (last - first) // 2
        return self._studies(first, middle) + self._studies(middle + timedelta(days=1), last)

    def _scans(self, study: str) -> Iterator[Instance]:
        find = self._archive.find
        try:
            matches = find("SERIES", StudyInstanceUID=study, Modality="US")
            for series in _uids(matches, "SeriesInstanceUID", Modality=("US",)):
                matches = find("IMAGE", StudyInstanceUID=study, SeriesInstanceUID=series, SOPClassUID="")
                for sop in _uids(matches, "SOPInstanceUID", SOPClassUID=ULTRASOUND_CLASSES + CAPTURE_CLASSES):
                    yield Instance(study, series, sop)
        except RefusalError as error:
            self.failed[f"Study {study}"] = str(error)

    def _fetch(self, scan: Instance) -> None:
        if self._inbox.has(scan.study, scan.sop):
            self.present |= {scan} - self.fetched
            return
        try:
            if not all(map(is_uid, scan)):
                raise RefusalError("the PACS names it by something that is no UID")
            self._archive.fetch(scan)
            if not self._inbox.has(scan.study, scan.sop):
                raise RefusalError("the PACS did not hand it over")
        except DiskError:
            raise
        except (RefusalError, UnfitError) as error:
            self.failed[scan.sop] = str(error)
        else:
            self.fetched.add(scan)
            self.failed.pop(scan.sop, None)


def _uids(matches: list[Dataset], key: str, **allowed: tuple[str, ...]) -> list[str]:
    """A PACS may ignore a key, or leave it out of its answer."""
    fitting = (
        m for m in matches if all(not m.get(name) or m.get(name) in own for name, own in allowed.items())
    )
    return sorted({str(match.get(key, "")) for match in fitting})
