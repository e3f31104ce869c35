"""Reading `train.txt`, `val.txt` and `test.txt`, and CSV manifests."""

import csv
import io
import unicodedata
from pathlib import Path, PureWindowsPath

from ..errors import FileError, reading

MANIFEST_COLUMNS = ("image", "mask", "patient", "split")
_SEPARATORS = ",;\t"


def read_list(path: Path) -> list[tuple[int, str]]:
    """Return each line's number and path, with `/` between folders. Blank lines are left out."""
    entries = (line.strip().strip('"').strip() for line in _read_text(path).splitlines())
    return [(number, as_posix(entry)) for number, entry in enumerate(entries, 1) if entry]


def read_manifest(path: Path) -> list[tuple[int, dict[str, str]]]:
    """Return each row's line number and its cells by column. Rows above the header are a title."""
    text = _read_text(path)
    with reading(path):
        tables = (_table(path, text, separator) for separator in _SEPARATORS)
        table = next((table for table in tables if table is not None), None)
    if not table:
        raise FileError(
            path, "it needs a header row with the column `image`, and a row for each image below it."
        )
    return table


def _table(path: Path, text: str, separator: str) -> list[tuple[int, dict[str, str]]] | None:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    header = next((names for _, row in rows if "image" in (names := [fold(cell) for cell in row])), None)
    if header is None:
        return None
    for column in MANIFEST_COLUMNS:
        if header.count(column) > 1:
            raise FileError(path, f"it has the column `{column}` twice. Delete one.")
        # Passing over a column like `Patient ID` would put one patient in two splits.
        if column not in header and (like := [name for name in header if column in name]):
            raise FileError(path, f"it has the column `{like[0]}` but no `{column}`. Rename it.")
    table = []
    for number, row in rows:
        if any(row[len(header) :]):
            raise FileError(
                path, f"line {number} has more cells than the header. Quote names with `{separator}`."
            )
        if any(row) and [fold(cell) for cell in row] != header:
            table.append((number, dict(zip(header, row + [""] * len(header), strict=False))))
    return table


def _read_text(path: Path) -> str:
    with reading(path):
        data = path.read_bytes()
    text = data.decode("utf-8-sig", errors="replace")
    if "\ufffd" in text or "\0" in text:
        raise FileError(
            path, "it is not UTF-8 text. Save it again with the encoding UTF-8 (CSV UTF-8 in Excel)."
        )
    return text


def as_posix(name: str) -> str:
    """Return a path as any system writes it, with `/` between folders."""
    return PureWindowsPath(name).as_posix()


def fold(name: str) -> str:
    """Return the form of a file name that ignores letter case and how accents are stored."""
    return unicodedata.normalize("NFC", name).casefold()
