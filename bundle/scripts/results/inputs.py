"""The way back from a result to the scan that it was made of."""

from pathlib import Path

from ..errors import FileError
from ..formats.kinds import open_scan
from ..formats.scan import Scan
from .index import Index
from .records import ScanRecord, stamp_of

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


def open_input(index: Index, record: ScanRecord) -> Scan:
    """Open a result's scan, or raise `FileError` if its file is gone or now holds another."""
    with index.locked():
        folder, known = input_folder(index), index.inputs(name=record.input).get(record.input)
    if folder is None or not (stamp := stamp_of(folder / record.input)):
        raise FileError(record.input, "it is no longer in the input folder.")
    scan = open_scan(folder / record.input)
    if known and known.scan_id and known.stamp == stamp:
        scan.id = known.scan_id  # This spares decoding every frame.
    if scan.id != record.scan_id:
        raise FileError(record.input, "it now holds another scan.")
    return scan
