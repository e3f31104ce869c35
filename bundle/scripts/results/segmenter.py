"""Segmenting whatever is new in a folder that keeps changing."""

import errno
import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple, cast

from torch.utils.data import get_worker_info
from tqdm import tqdm

from .. import ranks
from ..dataset.folder import Folder
from ..dataset.workers import count_workers, in_chunks
from ..errors import FileError, UserError
from ..files import digest
from ..formats.kinds import open_scan
from ..formats.scan import Scan
from ..prediction.predictor import Predictor, PreparedScan
from ..prediction.result import ScanResult
from ..prediction.serving import served
from .folder import ResultsFolder
from .places import move
from .records import InputRecord, ScanRecord, stamp_of

logger = logging.getLogger(__name__)

_QUIET_SECONDS = 2
_CHUNK = 16
_PATH_ERRORS = (errno.ENAMETOOLONG, errno.ENOTDIR, errno.EEXIST, errno.EISDIR, errno.EACCES, errno.EPERM)
"""The failures to write that concern one name, and not the disk."""


class _Due(NamedTuple):
    name: str
    stamp: list[int]
    settled_at: float


@dataclass
class Tally:
    """What a run did.

    Attributes:
        inputs: What each file holds, but for those that are still being written.
        segmented: How many scans this run segmented.
        outdated: How many of them had another model's results.
    """

    inputs: list[InputRecord] = field(default_factory=list)
    segmented: int = 0
    outdated: int = 0

    def __add__(self, other: Tally) -> Tally:
        return Tally(**{name: value + vars(other)[name] for name, value in vars(self).items()})


class FolderSegmenter:
    """Stores a result for each scan that lacks one by this model. One bad file never stops the rest.

    Args:
        folder: The input.
        redo: Segment the other scans too.
        settle_seconds: How long a file must have stayed the same to count as completely copied.
    """

    def __init__(self, *, folder: Folder, redo: bool = False, settle_seconds: float = 2) -> None:
        self.folder, self.redo, self.settle_seconds = folder, redo, settle_seconds

    def run(
        self, predictor: Predictor, results: ResultsFolder, *, model: str, may_fork: bool = False
    ) -> Tally:
        """Do this process's share of the files. `model` names the predictor, as a `--model` value."""
        self._predictor, self._results, self._tally = predictor, results, Tally()
        due = self._due()
        if may_fork and (workers := count_workers(len(due))):
            return sum(self._in_workers(due, model, workers), self._tally)
        is_quiet = bool(ranks.own()) or None
        return self._segment(
            tqdm(due, unit="file", disable=is_quiet, leave=False, delay=_QUIET_SECONDS), model
        )

    def _in_workers(self, due: Sequence[_Due], model: str, workers: int) -> Iterator[Tally]:
        """Threads would wait for each other's Python, which reads, restores, measures and writes."""

        @cache
        def set_up(worker: int) -> None:
            self._predictor, self._results = borrow(worker), ResultsFolder(self._results.root)

        def attempt(chunk: list[_Due]) -> Tally | Exception:
            try:
                set_up(cast(Any, get_worker_info()).id)
                self._tally = Tally()
                return self._segment(chunk, model)
            except (UserError, OSError) as error:
                return error

        with served(self._predictor, workers) as borrow:
            for outcome in in_chunks(attempt, due, size=_CHUNK, workers=workers, in_order=False):
                if isinstance(outcome, Exception):
                    raise outcome
                yield outcome

    def _segment(self, due: Iterable[_Due], model: str) -> Tally:
        self._under_way: dict[Scan, InputRecord] = {}
        for result in self._predictor.examine_all(
            self._read(due), lambda scan, e: self._fail(self._under_way.pop(scan), e.cause)
        ):
            self._store(result, model)
        return self._tally

    def _read(self, due: Iterable[_Due]) -> Iterator[PreparedScan]:
        begun = set()
        for name, stamp, settled_at in due:
            time.sleep(max(0, settled_at - time.time()))
            source = InputRecord(name=name, stamp=stamp, fingerprint=digest(self.folder.root / name))
            try:
                scan = open_scan(self.folder.root / source.name)
                source = replace(source, scan_id=scan.id)
            except FileError as error:
                self._fail(source, error.cause)
                continue
            if not self._is_steady(source):
                continue
            record = self._results.recognise(scan, source.fingerprint)
            if scan.id in begun or self._is_done(record):
                self._enter(source)
                continue
            begun.add(scan.id)
            self._tally.outdated += bool(record and record.model_key != self._predictor.model_key)
            self._under_way[scan] = source
            yield self._predictor.prepare(scan)

    def _due(self) -> list[_Due]:
        """List the files to read, those that changed last at the end, so that waiting costs little."""
        stamps, started = dict(self._unknown()), time.time()
        due = (  # A file server's clock may be ahead.
            _Due(name, stamp, min(max(stamp[-2:], default=0) / 1e9, started) + self.settle_seconds)
            for name, stamp in stamps.items()
        )
        return sorted(due, key=lambda file: file.settled_at > started)

    def _unknown(self) -> Iterator[tuple[str, list[int]]]:
        index, names = self._results.index, ranks.share(list(self.folder.images))
        with index.locked():
            inputs = {name: known for name in names for known in index.inputs(name=name).values()}
            by_id = {known.scan_id: index.result(scan_id=known.scan_id) for known in inputs.values()}
        for name in names:
            known, stamp = inputs.get(name), stamp_of(self.folder.root / name)
            if known and known.stamp == stamp and self._is_done(by_id.get(known.scan_id)):
                self._tally.inputs.append(known)
            else:
                yield name, stamp

    def _is_done(self, record: ScanRecord | None) -> bool:
        if record is None or not self._results.is_whole(record):
            return False
        is_kept = record.decision != "pending" or any(frame.is_corrected for frame in record.frames)
        return is_kept or (record.model_key == self._predictor.model_key and not self.redo)

    def _store(self, result: ScanResult, model: str) -> None:
        if not self._is_steady(source := self._under_way.pop(result.scan)):
            return
        try:
            self._results.store(result, source, model=model)
        except OSError as error:
            self._fail(source, _unwritable(error))
        else:
            self._tally.inputs.append(source)
            self._tally.segmented += 1

    def _is_steady(self, source: InputRecord) -> bool:
        return stamp_of(self.folder.root / source.name) == source.stamp

    def _fail(self, source: InputRecord, cause: str) -> None:
        if self._is_steady(source):
            self._enter(replace(source, scan_id="", failure=cause))

    def _enter(self, source: InputRecord) -> None:
        with self._results.index.locked():
            self._results.index.commit(source)
        self._tally.inputs.append(source)


def follow_inputs(results: ResultsFolder, inputs: Mapping[str, InputRecord]) -> list[ScanRecord]:
    """Name each result after a file that holds its scan, and none that holds another. Return them all."""
    names = defaultdict(list)
    for source in inputs.values():
        names[source.scan_id].append(source.name)
    with results.index.locked():
        for record in results.index.results():
            own, other = names[record.scan_id], inputs.get(record.place)
            is_taken = other and (other.scan_id or other.fingerprint not in ("", record.fingerprint))
            try:
                if record.place not in own and (own or is_taken):
                    move(
                        results.index,
                        record.scan_id,
                        record.input if record.input in own else next(iter(own), None),
                    )
            except OSError as error:
                logger.warning("The result of %s stays where it is: %s", record.input, _unwritable(error))
        return results.index.results()


def _unwritable(error: OSError) -> str:
    if error.errno not in _PATH_ERRORS:  # A full disk would fail every other file too.
        raise error
    return f"its mask cannot be written ({error.strerror}). Unlock its folder, or rename the image."
