"""Writing outputs so that a kill never leaves half a file, and two jobs never share a folder."""

import csv
import hashlib
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from filelock import FileLock, Timeout

from .errors import UserError

BUNDLE_ROOT = Path(__file__).resolve().parents[1]
RUNS_DIR = Path("runs")
OUTPUT_MARKER = ".sonoswitch"
"""Marks a folder as ours, so that the search for input images passes it by, and says what it is for."""

_LOCK = ".sonoswitch.lock"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_PATH_COLUMNS = ("input", "mask")
_BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel does not take a table for UTF-8.
_DATA_FILE = re.compile(rb"\s*ElementDataFile\s*=(.*)")


def exists(path: Path) -> bool:
    """Raise where `Path.exists` says no only because it cannot look, as in a locked folder."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return False
    return True


@contextmanager
def atomic_write(path: Path, *, backup: Path | None = None) -> Iterator[IO[bytes]]:
    """Open a stream whose bytes replace `path` only once they are all on disk. The old go to `backup`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if backup and exists(path):
            path.replace(backup)
        partial.replace(path)
    except BaseException as error:
        with suppress(OSError):
            partial.unlink()
        if isinstance(error, OSError) and error.errno:  # A failed write names no file.
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_write(path) as stream:
        stream.write(text.encode(errors="backslashreplace"))


def write_json(path: Path, content: object) -> None:
    """Write indented JSON atomically."""
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write a CSV file in which no cell is a spreadsheet formula. Unknown values are empty."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_as_cell(column, row.get(column)) for column in columns] for row in rows)
    write_text(path, _BYTE_ORDER_MARK + text.getvalue())


def _as_cell(column: str, value: object) -> object:
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return ("./" if column in _PATH_COLUMNS else "'") + value  # A path must still open.
    return value


def data_file_of(path: Path) -> Path | None:
    """Return the file that holds a `.mhd` header's voxels, unless that is outside the header's folder."""
    if path.suffix.lower() != ".mhd" or not os.path.isfile(path):  # noqa: PTH113  It never raises.
        return None
    with suppress(OSError, ValueError, RuntimeError), path.open("rb") as stream:
        match = next(filter(None, map(_DATA_FILE.match, iter(lambda: stream.readline(2**16), b""))), None)
        name = PureWindowsPath(os.fsdecode(match[1].strip()) if match else "LOCAL")
        if name.anchor or ".." in name.parts or str(name).upper() == "LOCAL":
            return None
        file = path.parent / name.as_posix()
        # Where a folder is made of links, as DVC's and git-annex's are, each file lies somewhere else.
        if path.is_symlink() or file.resolve().is_relative_to(path.parent.resolve()):
            return file
    return None


def parts_of(path: Path) -> list[Path]:
    """Return the files that make up one input: itself, and the data file of a `.mhd` header."""
    data = data_file_of(path)
    return [path, data] if data and os.path.isfile(data) else [path]  # noqa: PTH113


def digest(*paths: Path) -> str:
    """Fingerprint the content of files. The result reveals neither their names nor their pixels.

    It is empty if a file cannot be opened; decoding that file then says why.
    """
    total = hashlib.sha256()
    for path in (part for whole in paths for part in parts_of(whole)):
        try:
            with path.open("rb") as stream:
                total.update(hashlib.file_digest(stream, "sha256").digest())
        except OSError:
            return ""
    return total.hexdigest()[:16]


@contextmanager
def exclusive_folder(folder: Path) -> Iterator[None]:
    """Create an output folder and hold its lock, which dies with the process."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / OUTPUT_MARKER).touch()
    try:
        held = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise UserError(f"Another job is writing to {folder}. Wait, or give another --output_dir.") from None
    with held:
        yield


def is_locked(folder: Path, lock: str = _LOCK) -> bool:
    """Say whether a job holds an output folder now."""
    try:
        with FileLock(folder / lock).acquire(blocking=False):
            return False
    except Timeout:
        return True


def check_format(found: object, supported: int, what: object) -> None:
    """Refuse a stored file that a later release wrote."""
    if not isinstance(found, int) or found > supported:
        raise UserError(
            f"{what} has format version {found}, but this SonoSwitch reads up to {supported}. Upgrade it."
        )
