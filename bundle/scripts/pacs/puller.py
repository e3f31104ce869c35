"""Finding ultrasound in a PACS, and fetching what a folder lacks."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from pydicom import Dataset
from tqdm import tqdm

from .archive import Archive, Instance, RefusalError
from .inbox import CAPTURE_CLASSES, ULTRASOUND_CLASSES, DiskError, Inbox, UnfitError, is_uid
from .studies import Days, StudySearch


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which scans to fetch.

    Attributes:
        dates: The first and the last day of the studies. Either may be open.
        description: Text that a study's description holds. `*` and `?` are wildcards.
        limit: How many scans at most, those of the newest studies first.
    """

    dates: Days = (None, None)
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
        search = StudySearch(self._archive, self._selection.description)
        studies = list(filter(is_uid, search.newest_first(self._selection.dates)))
        for day in search.crowded_days:
            self.failed[f"Studies of {day}"] = "more than the PACS will list. Narrow them by --description"
        with tqdm(studies, unit="study", disable=None, leave=False) as progress:
            scans = (scan for study in progress for scan in self._scans(study))
            for scan in islice(scans, self._selection.limit):
                self._fetch(scan)
                progress.set_postfix(fetched=len(self.fetched), present=len(self.present), refresh=False)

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
