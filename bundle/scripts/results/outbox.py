"""The results folder as a queue: which DICOM objects are due at a PACS, and what became of each."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import pydicom
from pydicom.errors import InvalidDicomError

from ..formats.dicom_results.source import KINDS, predecessor_of
from .folder import ResultsFolder
from .records import Delivery, Event, ScanRecord, now

UNDECIDED = "SELECT count(*) FROM results WHERE decision = 'pending'"
_DUE = """
SELECT results.scan_id, object.key, object.value FROM results, json_each(results.objects) AS object
WHERE NOT EXISTS (
    SELECT 1 FROM deliveries
    WHERE pacs = :pacs AND uid = object.value AND (refusal = '' OR time >= :refused_since)
) AND (
    decision IN ('accepted', 'corrected') OR :unreviewed AND decision = 'pending'
    AND NOT EXISTS (SELECT 1 FROM json_each(frames) AS f WHERE json_extract(f.value, '$.review') != '')
)
"""
_WITHDRAWN = """
SELECT input FROM results WHERE decision = 'rejected'
AND scan_id IN (SELECT scan_id FROM deliveries WHERE pacs = :pacs AND refusal = '')
"""
_UNSENDABLE = "SELECT input FROM results WHERE decision IN ('accepted', 'corrected') AND objects = '{}'"
_NEVER = "9999"


@dataclass(frozen=True, kw_only=True)
class Rule:
    """What goes where. A withheld or rejected result has no objects, so no rule can send it.

    Attributes:
        pacs: The address.
        unreviewed: Whether results that have neither a decision nor a flag go too.
        objects: The kinds that go, among `KINDS`.
    """

    pacs: str
    unreviewed: bool = False
    objects: Sequence[str] = KINDS


class Parcel(NamedTuple):
    """One DICOM object of a result."""

    scan_id: str
    kind: str
    uid: str


class Outbox:
    """The objects that a rule makes due, until the PACS has them."""

    def __init__(self, results: ResultsFolder, rule: Rule) -> None:
        self.results, self.rule, self._index = results, rule, results.index

    @classmethod
    def last_used(cls, results: ResultsFolder) -> Outbox | None:
        """Return the outbox that was last `remember`ed in a folder."""
        with results.index.locked():
            rule = results.index.setting("rule")
        return rule and cls(results, Rule(**rule))

    def remember(self) -> None:
        """Note the rule, so that the folder's status can say what is unsent."""
        with self._index.locked():
            self._index.set("rule", self.rule)

    def due(self, *, refused_since: str = _NEVER, scan_id: str | None = None) -> list[Parcel]:
        """Return what is unsent, the oldest first, but for what the PACS has refused since a time."""
        values = vars(self.rule) | {"refused_since": refused_since, "scan_id": scan_id}
        query = f"{_DUE} {'AND results.scan_id = :scan_id' if scan_id else ''} ORDER BY results.rowid"
        with self._index.locked():
            parcels = [Parcel(*row) for row in self._index.query(query, **values)]
        return [parcel for parcel in parcels if parcel.kind in self.rule.objects]

    def refusals(self) -> list[Delivery]:
        """Return the PACS's answer to each due object that it has refused."""
        with self._index.locked():
            return [
                no
                for parcel in self.due()
                for no in self._index.deliveries(pacs=self.rule.pacs, uid=parcel.uid)
            ]

    def held_back(self) -> tuple[int, list[str]]:
        """Return how many results are undecided, and the inputs of approved ones that have no objects."""
        with self._index.locked():
            return self._index.query(UNDECIDED)[0][0], [name for (name,) in self._index.query(_UNSENDABLE)]

    def withdrawn(self) -> list[str]:
        """Return the inputs of the results that the PACS has, though they have since been rejected."""
        with self._index.locked():
            return [name for (name,) in self._index.query(_WITHDRAWN, pacs=self.rule.pacs)]

    def take(self, parcel: Parcel) -> pydicom.Dataset | None:
        """Return an object, unless a decision or an edit has just replaced it or called it off."""
        with self._index.locked():
            if record := self._index.result(scan_id=parcel.scan_id):
                record = self.results.follow_edits(record)
            if not (record and parcel in self.due(scan_id=parcel.scan_id)):
                return None
            if document := self._read(record, parcel):
                return document
            record = self.results.follow_edits(record, again=True)
            is_due = parcel in self.due(scan_id=parcel.scan_id)
            return pydicom.dcmread(self.results.root / record.documents[parcel.kind]) if is_due else None

    def note(self, parcel: Parcel, *, refusal: str = "") -> None:
        """Record that the PACS has stored an object, or why it will not."""
        delivery = Delivery(pacs=self.rule.pacs, **parcel._asdict(), refusal=refusal, time=now())
        detail = f"{parcel.kind} {parcel.uid} to {self.rule.pacs}" + (f": {refusal}" if refusal else "")
        with self._index.locked():
            (record,) = self._index.results(scan_id=parcel.scan_id)
            is_repeat = self._index.deliveries(pacs=self.rule.pacs, uid=parcel.uid, refusal=refusal)
            event = Event.of(record, "refused" if refusal else "sent", detail, record.reviewer)
            self._index.commit(delivery, *([] if is_repeat else [event]))

    def _read(self, record: ScanRecord, parcel: Parcel) -> pydicom.Dataset | None:
        """Read an object, unless its file is lost, or a report has gone out that it does not yet name."""
        with suppress(FileNotFoundError, InvalidDicomError):
            document = pydicom.dcmread(self.results.root / record.documents[parcel.kind])
            earlier = predecessor_of(parcel.uid, self._index.sent_reports(parcel.scan_id))
            cited = (item.value for item in document.iterall() if item.keyword == "ReferencedSOPInstanceUID")
            is_current = parcel.kind != "sr" or earlier is None or earlier in cited
            if is_current and document.get("SOPInstanceUID") == parcel.uid:
                return document
        return None
