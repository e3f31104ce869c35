"""Segmenting whatever is new in a folder that keeps growing."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, tee
from operator import itemgetter
from pathlib import Path

from tqdm import tqdm

from .. import ranks
from ..data.folder import Folder
from ..data.samples import Prepared, prepare
from ..errors import FileError
from ..files import digest
from ..formats.kinds import open_scan
from ..formats.scan import Scan
from .ledger import Entry, Ledger, Result, stamp_of
from .predictor import Predictor
from .result_writer import ResultWriter

_WAITING = "it is still being written, and waits for the next run."


@dataclass
class Tally:
    """The state of some files after a run.

    Attributes:
        results: A row for each frame, earlier runs' too.
        segmented: How many files this run segmented.
        unchanged: How many were done already.
        outdated: How many had another model's results.
        new_failures: The failures that no earlier run has reported.
    """

    results: list[Result] = field(default_factory=list)
    segmented: int = 0
    unchanged: int = 0
    outdated: int = 0
    new_failures: list[Result] = field(default_factory=list)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: value + vars(other)[name] for name, value in vars(self).items()})


@dataclass(eq=False)
class _Job:
    name: str
    path: Path
    stamp: list[int]
    error: FileError | None = None


class FolderSegmenter:
    """Writes the masks of each new or changed image. One bad file never stops the rest.

    Args:
        predictor: The model.
        folder: The input.
        redo: Segment the unchanged images too.
        settle_seconds: How long a file must have stayed the same to count as completely copied.
    """

    def __init__(
        self, *, predictor: Predictor, folder: Folder, redo: bool = False, settle_seconds: float = 2
    ) -> None:
        self.predictor, self.folder = predictor, folder
        self.redo, self.settle_seconds = redo, settle_seconds

    def run(self, writer: ResultWriter) -> Tally:
        """Bring the results of this process's share of the images up to date."""
        self._writer, self._ledger, self._tally = writer, Ledger(writer.output_dir), Tally()
        self._model_key = writer.model_key + "+dicom" * writer.dicom
        jobs = dict.fromkeys(self._plan())
        ahead, behind = tee(
            self._read(tqdm(list(jobs), unit="file", disable=bool(ranks.own()) or None, leave=False))
        )
        frames = zip(behind, self.predictor.predict(item for _, item in ahead), strict=True)
        for (job, scan), pairs in groupby(((source, found) for (source, _), found in frames), itemgetter(0)):
            self._finish(job, writer.save(job.name, scan, (found for _, found in pairs)))
            del jobs[job]
        for job in jobs:  # These gave no frame.
            self._finish(job, [])
        return self._tally

    def _plan(self) -> list[_Job]:
        """Return the files to segment, those that changed last at the end, so that waiting costs little."""
        jobs = []
        for name in ranks.share(list(self.folder.images)):
            path = self.folder.root / name
            if not self.redo and (entry := self._ledger.finished(name, path, self._model_key)):
                self._tally.results += entry.results
                self._tally.unchanged += 1
            else:
                jobs.append(_Job(name, path, stamp_of(path)))
        self._planned_at = time.time()
        return sorted(jobs, key=lambda job: self._settled_at(job) > self._planned_at)

    def _settled_at(self, job: _Job) -> float:
        changed_at = max(job.stamp[1:], default=0) / 1e9
        return min(changed_at, self._planned_at) + self.settle_seconds  # A file server's clock may be ahead.

    def _read(self, jobs: Iterable[_Job]) -> Iterator[tuple[tuple[_Job, Scan], Prepared]]:
        for job in jobs:
            time.sleep(max(0, self._settled_at(job) - time.time()))
            if stamp_of(job.path) != job.stamp:
                continue
            try:
                scan = open_scan(job.path)
                for frame in scan.frames():
                    yield (job, scan), prepare(self.predictor.preprocessing, frame)
            except FileError as error:
                job.error = error

    def _finish(self, job: _Job, results: list[Result]) -> None:
        earlier, fingerprint = self._ledger.entries.get(job.name), digest(job.path)
        written = {result.mask for result in results if result.mask}
        if stamp_of(job.path) != job.stamp or not (results or job.error):
            self._writer.discard(job.name, written, documents=bool(results))
            self._tally.results.append(Result(input=job.name, status="skipped", message=_WAITING))
            return
        if job.error:
            results = [Result(input=job.name, status="failed", message=job.error.cause)]
        masks = {r.mask: stamp_of(self._writer.output_dir / r.mask) for r in results if r.mask}
        # A file that cannot be read now, perhaps only for a while, keeps its earlier masks.
        is_replaced = earlier and fingerprint not in ("", earlier.fingerprint)
        stale = {*written, *(earlier.masks if earlier and is_replaced else ())} - {*masks}
        self._writer.discard(job.name, stale, documents=bool(is_replaced and job.error))
        entry = Entry(
            input=job.name,
            stamp=job.stamp,
            fingerprint=fingerprint,
            model_key=self._model_key,
            masks=masks,
            results=results,
        )
        self._ledger.add(entry)
        self._tally.results += results
        self._tally.outdated += bool(earlier and earlier.model_key != self._model_key and not entry.failed)
        self._tally.segmented += not entry.failed
        if entry.failed and not (earlier and earlier.failed and not is_replaced):
            self._tally.new_failures.append(next(result for result in results if result.status == "failed"))


def unsegmented_rows(folder: Folder, ledger: Ledger, output_dir: Path) -> Iterator[Result]:
    """Yield the rows of skipped files, and of archived inputs for as long as their masks are there."""
    unread = folder.skipped | {str(problem.name): problem.cause for problem in folder.problems}
    yield from (Result(input=name, status="skipped", message=why) for name, why in unread.items())
    for name in ledger.entries.keys() - folder.images.keys():
        for result in ledger.entries[name].results:
            if result.mask and (output_dir / result.mask).exists():
                yield replace(result, message="its input is no longer in the folder.")
