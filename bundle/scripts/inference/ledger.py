"""What earlier runs did in an output folder, so that the next does only what is new."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from .. import ranks
from ..files import digest, write_text


@dataclass(frozen=True, kw_only=True)
class Result:
    """What became of one frame, or of a whole file: its rows of `results.csv` and `lesions.csv`."""

    input: str
    status: str
    frame: int | None = None
    message: str = ""
    mask: str = ""
    model: str = ""
    area_px: int | None = None
    area_mm2: float | None = None
    review: str = ""
    confidence: float | None = None
    lesions: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Entry:
    """The work on one input file.

    Attributes:
        stamp: The file's `stamp_of` when it was read.
        fingerprint: Its digest then.
        model_key: Tells the model, with its transforms and the kinds of result, from any other.
        masks: The stamp of each mask, by its path in the output folder.
    """

    input: str
    stamp: list[int]
    fingerprint: str
    model_key: str
    masks: dict[str, list[int]]
    results: list[Result]

    @property
    def failed(self) -> bool:
        """Whether any of its results is a failure."""
        return any(result.status == "failed" for result in self.results)


def stamp_of(path: Path) -> list[int]:
    """Return what any write to a file changes: its size and times. It is empty if the file is not there."""
    try:
        status = path.stat()
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


class Ledger:
    """A journal with a line for each file, added once its masks are on disk. A lost line only costs time.

    Each process adds to a file of its own, since appending to a shared one is unsafe on a network disk.
    """

    def __init__(self, output_dir: Path) -> None:
        self._output_dir = output_dir
        self._path = output_dir / f".ledger{f'-{ranks.own()}' if ranks.own() else ''}.jsonl"
        self.entries = {entry.input: entry for entry in self._read()}

    def compact(self) -> Self:
        """Rewrite all the journals as this one, with one line for each file."""
        write_text(self._path, "".join(map(_line, self.entries.values())))
        for path in self._output_dir.glob(".ledger-*.jsonl"):
            path.unlink()
        return self

    def add(self, entry: Entry) -> None:
        """Record a file, in place of what was known of it."""
        self.entries[entry.input] = entry
        with self._path.open("a", encoding="ascii") as stream:
            stream.write(_line(entry))

    def finished(self, name: str, source: Path, model_key: str) -> Entry | None:
        """Return a file's entry if the file, the model and the masks are as they were, and nothing failed."""
        entry = self.entries.get(name)
        if entry is None or entry.failed or entry.model_key != model_key:
            return None
        if any(stamp_of(self._output_dir / mask) != stamp for mask, stamp in entry.masks.items()):
            return None
        if (stamp := stamp_of(source)) != entry.stamp:
            if digest(source) != entry.fingerprint:
                return None
            self.add(replace(entry, stamp=stamp))  # It was only touched, or copied again.
        return entry

    def _read(self) -> Iterator[Entry]:
        journals = sorted(self._output_dir.glob(".ledger*.jsonl"), reverse=True)  # The first process's first.
        for line in (line for path in journals for line in path.read_bytes().splitlines()):
            with suppress(ValueError, TypeError, KeyError):  # A kill may have cut the last line.
                record = json.loads(line)
                yield Entry(**record | {"results": [Result(**result) for result in record["results"]]})


def _line(entry: Entry) -> str:
    return json.dumps(entry, default=vars) + "\n"
