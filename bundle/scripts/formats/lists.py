"""Reading lists of images, such as `train.txt`, and CSV manifests."""

import csv
import io
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from ..errors import FileError, reading

MANIFEST_COLUMNS = ("image", "mask", "patient", "split")
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}

Table = list[tuple[int, dict[str, str]]]
"""Each row's line number, and its cells by column."""

_SEPARATORS = ",;\t"
_AFTER_EXTENSION = re.compile(r"(\.[A-Za-z]{2,4}) +")
_SPLIT_COLUMNS = ("set", "subset", "partition")
_LIKE = {
    "image": "image",
    "mask": "mask",
    "patient": r"patient|subject|^(mrn|pid)$",
    "split": r"split|(?<![a-z])(folds?|hold.?out|held.?out|train|test|val)(?![a-z])",
}


def read_list(path: Path) -> list[tuple[int, str]]:
    """Return each line's number and path, with `/` between folders. Blank lines are left out."""
    entries = (line.strip().strip('"').strip() for line in read_text(path).splitlines())
    return [(number, as_posix(entry)) for number, entry in enumerate(entries, 1) if entry]


def read_json_lists(path: Path) -> dict[str, list[tuple[int, str]]]:
    """Return the numbered entries of each split in a file like `{"test": ["a.png"]}`: none for other JSON."""
    with reading(path):
        content = json.loads(path.read_bytes())
    return {
        SPLIT_WORDS[fold(key)]: [(number, as_posix(str(name))) for number, name in enumerate(names, 1)]
        for key, names in (content.items() if isinstance(content, dict) else ())
        if fold(key) in SPLIT_WORDS
        and isinstance(names, list)
        and all(isinstance(n, str | int) for n in names)
    }


def read_manifest(path: Path) -> Table:
    """Return the rows below the header. Rows above it are a title."""
    text = read_text(path)
    with reading(path):
        tables = (_table(path, text, separator) for separator in _SEPARATORS)
        table = next((table for table in tables if table is not None), None)
    if not table:
        raise FileError(
            path, "it needs a header row with the column `image`, and a row for each image below it."
        )
    return table


def cells_of(line: str) -> list[str]:
    """Return the cells of a list's line that holds more than a path, such as a mask or a diagnosis."""
    cells = re.split(f"[{_SEPARATORS}]", line)
    return [
        cell.strip(' "')
        for cell in (cells if len(cells) > 1 else _AFTER_EXTENSION.sub(r"\1,", line).split(","))
    ]


def _table(path: Path, text: str, separator: str) -> Table | None:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows: Iterator[tuple[int, list[str]]] = ((reader.line_num, [c.strip() for c in row]) for row in reader)
    header = next((names for _, row in rows if "image" in (names := [fold(cell) for cell in row])), None)
    if header is None:
        return None
    body = [(number, row) for number, row in rows if any(row) and [fold(cell) for cell in row] != header]
    if long := next((number for number, row in body if any(row[len(header) :])), None):
        raise FileError(path, f"line {long} has more cells than the header. Quote names with `{separator}`.")
    header = _with_split_column(header, [row for _, row in body])
    _check_columns(path, header)
    places = {name: place for place, name in enumerate(header) if name}
    return [(n, {name: "".join(row[at : at + 1]) for name, at in places.items()}) for n, row in body]


def _with_split_column(header: list[str], rows: list[list[str]]) -> list[str]:
    """A column that says `train` and `test` is the split, whatever its name."""
    if "split" in header:
        return header
    splits = defaultdict(set)
    for place, cell in ((place, cell) for row in rows for place, cell in enumerate(row) if cell):
        splits[place].add(SPLIT_WORDS.get(fold(cell)))
    said = {place for place, own in splits.items() if len(own - {None}) > 1 or own == {"test"}}
    said -= {place for place, name in enumerate(header) if name in MANIFEST_COLUMNS}
    return ["split" if place in said or name in _SPLIT_COLUMNS else name for place, name in enumerate(header)]


def _check_columns(path: Path, header: list[str]) -> None:
    for column in MANIFEST_COLUMNS:
        if header.count(column) > 1:
            raise FileError(path, f"it has two columns for `{column}`. Delete one.")
        # Passing over a column like `Patient ID` would put one patient in two splits.
        if column not in header and (like := [name for name in header if re.search(_LIKE[column], name)]):
            raise FileError(path, f"it has the column `{like[0]}` but no `{column}`. Rename it.")


def read_text(path: Path) -> str:
    """Return a UTF-8 file's text, or raise `FileError`."""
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
    return name and PureWindowsPath(name).as_posix()


def fold(name: str) -> str:
    """Return the form of a file name that ignores letter case and how accents are stored."""
    return unicodedata.normalize("NFC", name).casefold()
