"""Where each result's files lie, as names pass from scan to scan. Everything here needs the index's lock."""

import logging
import os
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from ..files import exists
from ..formats.scan import Scan
from .corrections import edited_frames
from .index import Index
from .records import Event, Rename, ScanRecord

logger = logging.getLogger(__name__)


def move(index: Index, scan_id: str, name: str | None) -> None:
    """Name a result's files after its input, or without one, free that name for another scan."""
    (record,) = index.results(scan_id=scan_id)
    place = name or f"earlier/{scan_id}/{PurePosixPath(record.input).name}"
    if place == record.place:
        return
    moved = replace(record, input=name or record.input, place=place)
    vacate(index, moved)
    renames = map(Rename, record.files, moved.files, strict=True)
    index.commit(moved, Event.of(moved, "moved", f"from {record.place} to {place}"), *renames)
    for folder in {(index.root / file).parent for file in record.files}:
        with suppress(OSError):
            os.removedirs(folder)


def vacate(index: Index, record: ScanRecord) -> None:
    """Free the paths of a result."""
    if owner := index.result(place=record.place):
        is_same_image = _instance(owner) == _instance(record) and _instance(owner)[1]
        if is_same_image and not edited_frames(index.root, owner):  # It was then only partly copied.
            set_aside(index, owner.files)
        move(index, owner.scan_id, None)
    set_aside(index, record.files)


def set_aside(index: Index, files: Iterable[str]) -> None:
    """Move files that belong to no result out of the way, where they are kept."""
    for file in (file for file in files if exists(index.root / file)):
        target = f"set-aside/{uuid.uuid4().hex[:8]}/{file}"
        logger.warning("%s is not a scan's one result, and is kept as %s.", file, target)
        index.commit(Rename(file, target), Event("", "set aside", f"{file} as {target}"))


def adopt(index: Index, by_file: ScanRecord, record: ScanRecord | None, scan: Scan) -> ScanRecord | None:
    """Choose between a scan's result and one that an earlier release made of its file. Edits win."""
    edits = [bool(own and edited_frames(index.root, own)) for own in (by_file, record)]
    if all(edits):  # Both stay listed.
        return record
    is_chosen = _may_be(by_file.description, scan) and (record is None or edits[0])
    chosen, other = (by_file, record) if is_chosen else (record, by_file)
    set_aside(index, other.files if other else ())
    return chosen


def _instance(record: ScanRecord) -> list[str | None]:
    return [record.description["attributes"].get(name) or None for name in ("PatientID", "SOPInstanceUID")]


def _may_be(description: Mapping[str, Any], scan: Scan) -> bool:
    """Format 1 could leave one patient's results under the name of the next one's file."""
    uid = description["attributes"].get("SOPInstanceUID")
    is_same_size = (*description["shape"], description["count"]) == (*scan.shape, scan.count)
    return is_same_size and uid in (None, scan.attributes.get("SOPInstanceUID"))
