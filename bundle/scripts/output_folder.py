"""Choosing a command's output folder so that nothing is lost, mixed or hidden."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from .errors import FileError, UserError
from .files import OUTPUT_MARKER, RUNS_DIR, exclusive_folder, exists, write_json
from .formats.kinds import IMAGE_KINDS, Kind, kind_of
from .formats.outlines.annotations import read_drawings

_WRITTEN_SUFFIXES = (".csv", ".html", ".onnx", ".ts", ".sqlite", "metrics.json", "curves.json")


@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """The options that decide where a command writes."""

    dataset_dir: Path | None = None
    output_dir: Path | None = None

    @property
    def source(self) -> Path | None:
        """The absolute `--dataset_dir`, or `None` for phantoms."""
        return self.dataset_dir and Path(self.dataset_dir).resolve()

    def folder(self, ending: str) -> Path:
        """Return `--output_dir`, or `runs/<dataset folder>-<ending>`."""
        if self.output_dir is None:
            return RUNS_DIR / f"{self.source.name if self.source else 'phantoms'}-{ending}"
        folder = Path(self.output_dir)
        if self.source and self.source.is_relative_to(folder.resolve()):
            raise UserError("--output_dir must not be the input folder or hold it. Give a folder of its own.")
        if own := next(_users_files(folder), None):
            raise UserError(f"--output_dir holds files of yours, such as {own}. Give a folder of its own.")
        return folder

    @contextmanager
    def claimed(self, workflow: str) -> Iterator[Path]:
        """Lock and yield the folder for this workflow's results on this input, and on no other."""
        folder, purpose = self.folder(workflow), f"{workflow} on {self.source or 'phantoms'}"
        if self.output_dir is None:
            folder = next(candidate for candidate in numbered(folder) if _serves(candidate, purpose))
        with exclusive_folder(folder):
            check_purpose(folder, purpose)
            yield folder


def numbered(folder: Path) -> Iterator[Path]:
    """Yield a default folder, then `-2`, `-3` and so on, but none that holds the user's files."""
    names = (f"{folder.name}-{number}" if number > 1 else folder.name for number in count(1))
    return (path for path in map(folder.with_name, names) if not any(_users_files(path)))


def check_purpose(folder: Path, purpose: str) -> None:
    """Mark a locked folder with what it is for, unless it is already marked for something else."""
    if not _serves(folder, purpose):
        raise UserError(f"{folder} holds the results of {_purpose_of(folder)}. Give another --output_dir.")
    write_json(folder / OUTPUT_MARKER, purpose)


def _purpose_of(folder: Path) -> str | None:
    marker = folder / OUTPUT_MARKER
    return json.loads(marker.read_bytes() or "null") if exists(marker) else None


def _serves(folder: Path, purpose: str) -> bool:
    return _purpose_of(folder) in (None, purpose)


def _users_files(folder: Path) -> Iterator[Path]:
    """Yield the files that we might overwrite, or that our mark would hide from later searches for input."""
    for place, subfolders, names in os.walk(folder):
        if OUTPUT_MARKER in names:
            subfolders.clear()
            continue
        for path in (Path(place, name) for name in names):
            is_input = (kind := kind_of(path)) in (*IMAGE_KINDS, Kind.SEGMENTATION)
            with suppress(FileError):
                is_input |= kind is Kind.ANNOTATIONS and bool(read_drawings(path))
            if is_input or path.name.lower().endswith(_WRITTEN_SUFFIXES):
                yield path
