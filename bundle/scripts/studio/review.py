"""The results that wait for a person, and what that person decides."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import UserError
from ..formats.scan import Scan
from ..results.corrections import read_correction
from ..results.folder import ResultsFolder
from ..results.inputs import open_input
from ..results.records import ScanRecord, stamp_of
from ..results.tables import write_tables
from .background import Latest

_OPEN_SCANS = 4


class Review:
    """A results folder, which other processes may be writing. Several threads may use it at once."""

    def __init__(self, root: Path) -> None:
        self.root, self._tables = root, Latest()
        ResultsFolder.open(root).close()
        self._masks = lru_cache(_OPEN_SCANS)(self._read_masks)
        self._tables.submit(self._write_tables)  # A kill may have come between a decision and the tables.

    def close(self) -> None:
        """Wait until the tables hold every decision."""
        self._tables.close()

    def records(self) -> list[ScanRecord]:
        """Return all results, a study's together. Studies with a withheld or flagged scan come first."""
        studies = defaultdict(list)
        with self._results() as results, results.index.locked():
            records = results.index.results()
        for record in sorted(records, key=_urgency):
            studies[study_of(record)].append(record)
        return [record for study in studies.values() for record in study]

    def decisions(self) -> Counter[str]:
        """Count the results by their decision."""
        return Counter(self._pairs("SELECT decision, count(*) FROM results GROUP BY decision"))

    def failures(self) -> dict[str, str]:
        """Return why each input that failed did so, by its name."""
        return self._pairs("SELECT name, failure FROM inputs WHERE failure != '' ORDER BY name")

    def record(self, scan_id: str, *, is_fresh: bool = False) -> ScanRecord:
        """Return a result, or raise `UserError`. A fresh one has followed any edit of its files."""
        with self._results() as results:
            with results.index.locked():
                record = results.index.result(scan_id=scan_id)
            if record is None:
                raise UserError("That result is not in this folder.")
            return results.follow_edits(record) if is_fresh else record

    def open(self, record: ScanRecord) -> Scan:
        """Open the very scan that a result was made of, or raise `FileError`."""
        with self._results() as results:
            return open_input(results.index, record)

    def mask(self, record: ScanRecord, scan: Scan, frame: int) -> np.ndarray:
        """Return a frame's class numbers, or raise `FileError`."""
        path = self.root / record.mask(record.frames[frame])
        if scan.affine is None:
            return read_correction(path, scan, record.classes)[0]
        return self._masks(record.scan_id, path, tuple(stamp_of(path)))[frame]

    def decide(
        self, scan_id: str, decision: str, *, person: str, seen: str, masks: Mapping[int, np.ndarray]
    ) -> ScanRecord:
        """Record a decision, as `ResultsFolder.decide` does. The tables follow."""
        with self._results() as results:
            record = results.decide(scan_id, decision, person=person, seen=seen, masks=masks)
        self._tables.submit(self._write_tables)
        return record

    def _read_masks(self, scan_id: str, path: Path, _stamp: tuple[int, ...]) -> np.ndarray:
        """A volume's masks are one file, which is too slow to read for each frame."""
        record = self.record(scan_id)
        return read_correction(path, Scan.from_description(record.description, path, scan_id), record.classes)

    def _pairs(self, statement: str) -> dict[str, Any]:
        with self._results() as results, results.index.locked():
            return dict(results.index.query(statement))

    def _write_tables(self) -> None:
        with self._results() as results:
            write_tables(results)

    @contextmanager
    def _results(self) -> Iterator[ResultsFolder]:
        with closing(ResultsFolder(self.root)) as results:
            yield results


def study_of(record: ScanRecord) -> str:
    """Return what a result shares with the others of its study. Without DICOM, that is their folder."""
    return record.description["attributes"].get("StudyInstanceUID") or record.input.rpartition("/")[0]


def flags_of(record: ScanRecord) -> list[str]:
    """Return the flags that any frame raises."""
    return list(dict.fromkeys(flag for frame in record.frames for flag in frame.review.split()))


def best_frame(record: ScanRecord) -> int:
    """Return the frame with the most marked on it or, if nothing is, the middle one."""
    best = max(record.frames, key=lambda frame: frame.area_px or 0)
    return best.frame if best.area_px else len(record.frames) // 2


def _urgency(record: ScanRecord) -> tuple[bool, ...]:
    is_withheld, is_flagged = record.outcome == "withheld", bool(flags_of(record))
    return record.decision != "pending", not is_withheld, not is_flagged, record.outcome != "found"
