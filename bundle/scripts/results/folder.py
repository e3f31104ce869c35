"""A results folder: one result for each scan, whatever becomes of its file's name."""

import logging
import os
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from ..files import digest
from ..formats.scan import Scan
from ..prediction.result import ScanResult
from .corrections import edited_frames, mask_digests, measure_again, with_frames
from .index import Event, Index, Rename
from .records import InputRecord, ScanRecord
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
        """Return a scan's result, if it has one. That of an earlier release may know only the scan's file."""
        with self.index.locked():
            record, by_file = self.index.result(scan_id=scan.id), self.index.result(fingerprint=fingerprint)
            if not by_file or by_file == record or (record and edited_frames(self.root, by_file)):
                return record
            if record or not _may_be(by_file.description, scan):
                self.set_aside(by_file.files)
                return record
            record = replace(by_file, scan_id=scan.id, description=scan.describe())
            self.index.commit(record, Event(scan.id, "identified", f"as {by_file.scan_id}"))
            return record

    def store(self, result: ScanResult, source: InputRecord, *, model: str) -> None:
        """Write a scan's result. It replaces an earlier one, but no mask that a person has edited."""
        scan, with_dicom = result.scan, self.dicom and bool(result.scan.attributes)
        frames, masks = stage_masks(self.root, result, model=model)
        documents, failure = stage_documents(self.root, result) if with_dicom else ([], "")
        record = ScanRecord(
            scan_id=scan.id,
            fingerprint=source.fingerprint,
            input=source.name,
            place=source.name,
            description=scan.describe(),
            classes=result.classes,
            model=model,
            model_key=result.model_key,
            outcome=result.outcome,
            frames=frames,
            failure=failure,
        )
        with self.index.locked():
            earlier = self.index.result(scan_id=scan.id)
            edited = edited_frames(self.root, earlier) if earlier else {}
            if earlier:
                record = replace(record, input=earlier.input, place=earlier.place)
            else:
                self._vacate(record)
            if edited:
                record = with_frames(record, [edited.get(frame.frame, frame) for frame in frames])
            fresh = {record.mask(frame): masks[frame.ending] for frame in frames if frame.frame not in edited}
            renames = [Rename(staged, mask, digest(self.root / mask)) for mask, staged in fresh.items()]
            event = Event(scan.id, "segmented", f"{source.name} by {model}: {result.outcome}")
            self._commit(record, [] if edited else documents, source, event, *renames)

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

    def follow_edits(self, record: ScanRecord) -> ScanRecord:
        """Measure the masks that a person has changed, and make the DICOM results match them."""
        digests = mask_digests(self.root, record)
        changed = {
            f.ending: digests[f.ending] for f in record.frames if digests[f.ending] not in ("", f.digest)
        }
        with_dicom = self.dicom and record.is_dicom
        if not changed and (record.has_dicom or record.failure or not with_dicom):
            return record if with_dicom else replace(record, failure="")
        measured, whole = measure_again(self.root, record, changed)
        documents, failure = stage_documents(self.root, whole) if with_dicom and whole else ([], "")
        with self.index.locked():
            if (current := self.index.result(scan_id=record.scan_id)) != record:  # Another process was first.
                return current or record
            paths = [f"masks/{record.place}{ending}" for ending in changed]
            events = [Event(record.scan_id, "corrected", path, _owner(self.root / path)) for path in paths]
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
        self.index.commit(record, *(Rename(new, old, digest(self.root / old)) for new, old in pairs), *items)
        return record

    def _vacate(self, record: ScanRecord) -> None:
        """Free the paths of a result, or raise `OSError` if they cannot be written."""
        if owner := self.index.result(place=record.place):
            self.move(owner.scan_id, None)
        (self.root / record.files[0]).parent.mkdir(parents=True, exist_ok=True)
        self.set_aside(record.files)


def _may_be(description: Mapping[str, Any], scan: Scan) -> bool:
    """Format 1 could leave one patient's results under the name of the next one's file."""
    uid = description["attributes"].get("SOPInstanceUID")
    is_same_size = (*description["shape"], description["count"]) == (*scan.shape, scan.count)
    return is_same_size and uid in (None, scan.attributes.get("SOPInstanceUID"))


def _owner(path: Path) -> str:
    with suppress(KeyError, OSError, NotImplementedError):
        return path.owner()
    return ""
