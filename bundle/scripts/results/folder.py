"""A results folder: one result for each scan, whatever becomes of its file's name."""

import json
import logging
import os
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from ..formats.scan import Scan
from ..prediction.result import ScanResult
from .corrections import edited_frames, mask_contents, measure_again
from .index import Event, Index, Rename
from .records import InputRecord, ScanRecord, content_of
from .staging import stage_documents, stage_masks

logger = logging.getLogger(__name__)


class ResultsFolder:
    """The masks and DICOM results in a folder, with its index. Several processes may each open one.

    Args:
        root: The folder.
        dicom: Whether a DICOM image also gives a SEG and an SR.
    """

    def __init__(self, root: Path, *, dicom: bool = True) -> None:
        self.root, self.dicom, self.index = root, dicom, Index(root)

    def close(self) -> None:
        """Close the index."""
        self.index.close()

    def recognise(self, scan: Scan, fingerprint: str) -> ScanRecord | None:
        """Return a scan's result, if it has one, up to date with its header and its masks."""
        description = json.loads(json.dumps(scan.describe()))
        with self.index.locked():
            record, by_file = self.index.result(scan_id=scan.id), self.index.result(fingerprint=fingerprint)
            is_amended = record is not None and record.description != description
            if by_file and by_file != record:
                record = self._adopt(by_file, record, scan)
            if record and (record.scan_id, record.description) != (scan.id, description):
                event = Event(scan.id, "identified", f"as {record.scan_id}")
                self.index.commit(record := replace(record, scan_id=scan.id, description=description), event)
        return record and self.follow_edits(record, again=is_amended)

    def store(self, result: ScanResult, source: InputRecord, *, model: str) -> None:
        """Write a scan's result. It replaces an earlier one, but no mask that a person has edited."""
        record, masks, documents = self._stage(result, source, model)
        with self.index.locked():
            earlier = self.index.result(scan_id=record.scan_id)
            edited = edited_frames(self.root, earlier) if earlier else {}
            if earlier:
                frames = [edited.get(frame.frame, frame) for frame in record.frames]
                record = replace(record, input=earlier.input, place=earlier.place, frames=frames)
                self.set_aside(set(earlier.files) - set(record.files))
            else:
                self._vacate(record)
            if earlier and edited:
                record, documents = replace(record, outcome=earlier.outcome, decision=earlier.decision), []
            fresh = {record.mask(f): masks[f.ending] for f in record.frames if f.frame not in edited}
            renames = [Rename(staged, mask, content_of(self.root / mask)) for mask, staged in fresh.items()]
            event = Event(record.scan_id, "segmented", f"{source.name} by {model}: {result.outcome}")
            record = self._commit(record, documents, source, event, *renames)
        if edited:
            self.follow_edits(record, again=True)

    def move(self, scan_id: str, name: str | None) -> None:
        """Name a result's files after its input, or without one, free that name for another scan."""
        with self.index.locked():
            (record,) = self.index.results(scan_id=scan_id)
            place = name or f"earlier/{scan_id}/{PurePosixPath(record.input).name}"
            if place == record.place:
                return
            moved = replace(record, input=name or record.input, place=place)
            self._vacate(moved)
            renames = map(Rename, record.files, moved.files)
            self.index.commit(moved, Event(scan_id, "moved", f"from {record.place} to {place}"), *renames)
            for folder in {(self.root / file).parent for file in record.files}:
                with suppress(OSError):
                    os.removedirs(folder)

    def follow_edits(self, record: ScanRecord, *, again: bool = False) -> ScanRecord:
        """Measure the masks that have changed, or `again` all, and make the DICOM results match them."""
        contents, with_dicom = mask_contents(self.root, record), self.dicom and record.is_dicom
        changed = {record.mask(f) for f in record.frames if contents[f.ending] not in ("", f.digest)}
        is_due = with_dicom and record.outcome in ("found", "none") and not record.failure
        is_whole = all(contents.values())
        if not (changed or again or (is_due and not record.has_dicom if is_whole else record.has_dicom)):
            return record
        measured, whole = measure_again(self.root, record, contents)
        documents, failure = (
            stage_documents(self.root, record.place, whole) if with_dicom and whole else ([], "")
        )
        with self.index.locked():
            if (current := self.index.result(scan_id=record.scan_id)) != record:  # Another process was first.
                return current or record
            drawn = changed & {record.mask(frame) for frame in measured.frames if frame.is_corrected}
            events = [
                Event(record.scan_id, "corrected", mask, _owner(self.root / mask)) for mask in sorted(drawn)
            ]
            return self._commit(replace(measured, failure=failure), documents, *events)

    def set_aside(self, files: Iterable[str]) -> None:
        """Move files that belong to no result out of the way, where they are kept. This needs the lock."""
        for file in (file for file in files if (self.root / file).exists()):
            target = f"set-aside/{uuid.uuid4().hex[:8]}/{file}"
            logger.warning("%s is not a scan's one result, and is kept as %s.", file, target)
            self.index.commit(Rename(file, target), Event("", "set aside", f"{file} as {target}"))

    def _commit(
        self, record: ScanRecord, documents: list[str], *items: InputRecord | Rename | Event
    ) -> ScanRecord:
        """Replace a result's DICOM objects with staged ones or, without any, delete them."""
        record = replace(record, has_dicom=bool(documents))
        pairs = zip(documents or [None, None], record.documents, strict=False)  # type: ignore[list-item]
        self.index.commit(
            record, *(Rename(new, old, content_of(self.root / old)) for new, old in pairs), *items
        )
        return record

    def _stage(
        self, result: ScanResult, source: InputRecord, model: str
    ) -> tuple[ScanRecord, dict[str, str], list[str]]:
        frames, masks = stage_masks(self.root, source.name, result, model=model)
        with_dicom = self.dicom and bool(result.scan.attributes)
        documents, failure = stage_documents(self.root, source.name, result) if with_dicom else ([], "")
        record = ScanRecord(
            scan_id=result.scan.id,
            fingerprint=source.fingerprint,
            input=source.name,
            place=source.name,
            description=json.loads(json.dumps(result.scan.describe())),
            classes=list(result.classes),
            model=model,
            model_key=result.model_key,
            outcome=result.outcome,
            frames=frames,
            failure=failure,
        )
        return record, masks, documents

    def _adopt(self, by_file: ScanRecord, record: ScanRecord | None, scan: Scan) -> ScanRecord | None:
        """Choose between a scan's result and one that an earlier release made of its file. Edits win."""
        edits = [bool(own and edited_frames(self.root, own)) for own in (by_file, record)]
        if all(edits):  # Both stay listed.
            return record
        is_chosen = _may_be(by_file.description, scan) and (record is None or edits[0])
        chosen, other = (by_file, record) if is_chosen else (record, by_file)
        self.set_aside(other.files if other else ())
        return chosen

    def _vacate(self, record: ScanRecord) -> None:
        """Free the paths of a result."""
        if owner := self.index.result(place=record.place):
            if (
                _instance(owner) == _instance(record)
                and _instance(owner)[1]
                and not edited_frames(self.root, owner)
            ):
                self.set_aside(
                    owner.files
                )  # It was made of the same image, before that was completely copied.
            self.move(owner.scan_id, None)
        self.set_aside(record.files)


def _instance(record: ScanRecord) -> list[str | None]:
    return [record.description["attributes"].get(name) or None for name in ("PatientID", "SOPInstanceUID")]


def _may_be(description: Mapping[str, Any], scan: Scan) -> bool:
    """Format 1 could leave one patient's results under the name of the next one's file."""
    uid = description["attributes"].get("SOPInstanceUID")
    is_same_size = (*description["shape"], description["count"]) == (*scan.shape, scan.count)
    return is_same_size and uid in (None, scan.attributes.get("SOPInstanceUID"))


def _owner(path: Path) -> str:
    with suppress(KeyError, OSError, NotImplementedError):
        return path.owner()
    return ""
