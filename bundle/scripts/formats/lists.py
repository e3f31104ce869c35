"""Reading `train.txt`, `val.txt` and `test.txt`."""

import unicodedata
from pathlib import Path, PureWindowsPath

from ..errors import FileError


def read_list(path: Path) -> list[tuple[int, str]]:
    """Return each line's number and path, with `/` between folders. Blank lines are left out."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise FileError(path, "it is not UTF-8 text. Save it again with the encoding UTF-8.") from None
    entries = (line.strip().strip('"').strip() for line in text.splitlines())
    return [(number, PureWindowsPath(entry).as_posix()) for number, entry in enumerate(entries, 1) if entry]


def fold(name: str) -> str:
    """Return the form of a file name that ignores letter case and how accents are stored."""
    return unicodedata.normalize("NFC", name).casefold()
