"""A DICOM node: it receives scans into a results folder's inbox, and segments each of them once."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from ..dataset.folder import Folder
from ..errors import UserError, root_cause
from ..files import digest
from ..formats.dicom_results.source import Signature
from ..prediction.predictor import Predictor
from ..results.folder import ResultsFolder
from ..results.inputs import inbox_names
from ..results.records import InputRecord, stamp_of
from ..results.segmenter import FolderSegmenter
from ..results.staging import discard_staged
from ..results.status import Problems
from ..results.tables import enter_listing, write_tables
from .archive import back_off
from .backlog import Backlog

logger = logging.getLogger(__name__)

_SCANS_AT_ONCE = 8
_IDLE_SECONDS = 0.5
_SURVEY_SECONDS = 5
_REST_FACTOR = 20


def warm_up(predictor: Predictor) -> None:
    """Make one result in memory, so that no scan waits for imports, fonts and highdicom's tables."""
    still = Dataset()
    still.file_meta = FileMetaDataset()
    still.set_pixel_data(255 * np.tri(64, dtype=np.uint8), "MONOCHROME2", 8)
    still.SOPClassUID = uid.UltrasoundImageStorage
    still.StudyInstanceUID, still.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
    signature = Signature(
        "nobody", datetime.now(UTC)
    )  # Without one, it may be withheld, and have no objects.
    replace(predictor.examine(still), signature=signature).to_dicom()


class Chore:
    """Work that grows with the folder. It rests between turns, so that it takes a small share of the time."""

    def __init__(self, work: Callable[[], object], *, least_rest_seconds: float = 0) -> None:
        self._work, self._least_rest_seconds, self._due = work, least_rest_seconds, 0.0

    def run_if_due(self) -> bool:
        """Do it unless it is resting, and say whether it was done."""
        if (started := time.monotonic()) < self._due:
            return False
        self._work()
        ended = time.monotonic()
        self._due = ended + max(self._least_rest_seconds, _REST_FACTOR * (ended - started))
        return True


class Node:
    """Segments what comes into the inbox, and keeps the tables and the DICOM results up to date.

    It holds no state that a kill could lose: whatever is in the inbox and not in the index is waiting.

    Args:
        results: The folder, which this job must hold.
        inbox: Where the receiver puts the scans.
        model: Gives the predictor to use now, and its `--model` value.
    """

    def __init__(
        self, results: ResultsFolder, inbox: Path, model: Callable[[], tuple[Predictor, str]]
    ) -> None:
        self._results, self._inbox, self._model = results, inbox, model
        self._backlog, self._problems = Backlog(), Problems(results.index)
        self._survey = Chore(self._survey_folder, least_rest_seconds=_SURVEY_SECONDS)
        self._tables = Chore(lambda: write_tables(results))
        self._are_tables_stale = self._is_first_survey = True

    def on_stored(self, sender: str, name: str) -> None:
        """Queue a scan. Any thread may call this."""
        logger.info("Received %s from %s.", name, sender)
        self._backlog.add([name])

    def run(self) -> None:
        """Work until interrupted. A full disk or a broken model pauses the work, and loses none of it."""
        waits = back_off()
        while True:
            try:
                self.step()
                self._problems.clear("segmenting")
                waits = back_off()
            except (UserError, OSError) as error:
                self._problems.report("segmenting", f"Segmenting is paused: {error}")
                time.sleep(next(waits))

    def step(self) -> None:
        """Segment the next few scans, or wait a moment for some."""
        self._survey.run_if_due()
        names = self._backlog.take(_SCANS_AT_ONCE, timeout_seconds=_IDLE_SECONDS)
        try:
            self._segment(names)
        except UserError, OSError:
            self._backlog.add(names)
            with self._results.index.locked():
                discard_staged(self._results.root)
            raise
        self._are_tables_stale |= bool(names)
        if self._are_tables_stale and self._tables.run_if_due():
            self._are_tables_stale = False

    def _segment(self, names: Sequence[str]) -> None:
        if not names:
            return
        predictor, address = self._model()
        folder = Folder(root=self._inbox, images=dict.fromkeys(names, ()))
        try:
            tally = FolderSegmenter(folder=folder, settle_seconds=0).run(
                predictor, self._results, model=address
            )
        except UserError, OSError:
            raise
        except Exception as error:  # A scan that ended the node would do so again after every restart.
            self._isolate(names, error)
            return
        for source in tally.inputs:
            if source.failure:
                logger.warning("%s failed: %s", source.name, source.failure)
            else:
                logger.info("Segmented %s as scan %s.", source.name, source.scan_id)

    def _isolate(self, names: Sequence[str], error: Exception) -> None:
        if len(names) > 1:
            for name in names:
                self._segment([name])
            return
        path, cause = self._inbox / names[0], f"it could not be segmented ({root_cause(error)})."
        logger.warning("%s failed: %s", names[0], cause)
        source = InputRecord(name=names[0], stamp=stamp_of(path), fingerprint=digest(path), failure=cause)
        with self._results.index.locked():
            self._results.index.commit(source)

    def _survey_folder(self) -> None:
        """Catch up with a kill, and with people: edited or deleted masks, and archived or added scans."""
        results, names = self._results, inbox_names(self._inbox)
        with results.index.locked():
            before, records = results.index.inputs(), results.index.results()
        whole = {record.scan_id for record in records if results.is_whole(record)}
        known = {
            name: source
            for name in names
            if (source := before.get(name))
            and source.stamp == stamp_of(self._inbox / name)
            and (source.scan_id in whole or (source.failure and not self._is_first_survey))
        }
        if known != before:
            enter_listing(results.index, Folder(root=self._inbox, images=dict.fromkeys(names, ())), known)
        self._backlog.add(name for name in names if name not in known)
        self._are_tables_stale |= results.follow_all_edits() or known != before
        self._is_first_survey = False
