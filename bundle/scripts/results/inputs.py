"""The way back from a result to the scan that it was made of."""

from pathlib import Path

from ..errors import FileError
from ..formats.kinds import open_scan
from ..formats.scan import Scan
from .index import Index
from .records import ScanRecord, stamp_of

INBOX = "inbox"
"""The input folder of a node, inside its results folder."""
_INPUT_FOLDER = "input_folder"


def remember_input_folder(index: Index, folder: Path) -> None:
    """Note where the inputs are. A folder inside the results folder may move with it."""
    root, folder = index.root.resolve(), folder.resolve()
    with index.locked():
        index.set(_INPUT_FOLDER, str(folder.relative_to(root) if folder.is_relative_to(root) else folder))


def input_folder(index: Index) -> Path | None:
    """Return the folder that the results' inputs are named in."""
    with index.locked():
        folder = index.setting(_INPUT_FOLDER)
    return None if folder is None else index.root / folder


def inbox_names(inbox: Path) -> list[str]:
    """Return the scans that a node has received."""
    return sorted(path.relative_to(inbox).as_posix() for path in inbox.glob("*/*.dcm"))


def is_at_hand(index: Index, record: ScanRecord) -> bool:
    """Say, without reading it, whether a result's input is as it was when it held that scan."""
    with index.locked():
        folder, known = input_folder(index), index.inputs(name=record.input).get(record.input)
    if folder is None or known is None:
        return False
    return (known.scan_id, known.stamp) == (record.scan_id, stamp_of(folder / record.input))


def open_input(index: Index, record: ScanRecord) -> Scan:
    """Open a result's scan, or raise `FileError` if its file is gone or now holds another."""
    folder = input_folder(index)
    if folder is None or not stamp_of(folder / record.input):
        raise FileError(record.input, "it is no longer in the input folder.")
    scan = open_scan(folder / record.input)
    if is_at_hand(index, record):
        scan.id = record.scan_id  # This spares decoding every frame.
    if scan.id != record.scan_id:
        raise FileError(record.input, "it now holds another scan.")
    return scan
