"""A results folder: one result for each scan, whatever becomes of its file's name."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import FileError, StaleError, UserError
from ..files import exists
from ..formats.scan import Scan
from ..prediction.frame_result import FrameResult
from ..prediction.result import ScanResult
from .corrections import edited_frames, mask_contents, measure_again
from .decisions import check_decision, decided, decided_by_edits, model_masks, redrawn
from .index import INDEX, Index
from .inputs import is_at_hand, open_input
from .places import adopt, set_aside, vacate
from .records import Event, InputRecord, Rename, ScanRecord, content_of
from .staging import stage_documents, stage_masks, stage_redrawn


class ResultsFolder:
    """The masks and DICOM results in a folder, with its index. Several processes may each open one.

    Args:
        root: The folder.
        dicom: Whether a DICOM image also gives DICOM objects. By default, as the last job there chose.
    """

    def __init__(self, root: Path, *, dicom: bool | None = None) -> None:
        self.root, self.index = root, Index(root)
        with self.index.locked():
            if dicom is not None:
                self.index.set("dicom", dicom)
            self.dicom = self.index.setting("dicom") is not False

    @classmethod
    def open(cls, root: Path) -> ResultsFolder:
        """Open a folder that `inference` or `listen` has written, or raise `UserError`."""
        if not (root / INDEX).is_file():
            raise UserError(
                f"--results_dir {root} has no {INDEX}. Give the --output_dir of inference or listen. "
                "If an earlier release wrote it, run inference again first."
            )
        return cls(root)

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
                record = adopt(self.index, by_file, record, scan)
            if record and (record.scan_id, record.description) != (scan.id, description):
                known, record = record.scan_id, replace(record, scan_id=scan.id, description=description)
                self.index.commit(record, Event.of(record, "identified", f"as {known}"))
        return record and self.follow_edits(record, again=is_amended)

    def store(self, result: ScanResult, source: InputRecord, *, model: str) -> None:
        """Write a scan's result. It replaces an earlier one, but nothing that a person edited or decided."""
        record, masks, documents = self._stage(result, source, model)
        with self.index.locked():
            earlier = self.index.result(scan_id=record.scan_id)
            if earlier and earlier.decision != "pending" and self.is_whole(earlier):
                self.index.commit(source)  # It was decided while the model ran.
                return
            edited = edited_frames(self.root, earlier) if earlier else {}
            if earlier:
                frames = [edited.get(frame.frame, frame) for frame in record.frames]
                record = replace(record, input=earlier.input, place=earlier.place, frames=frames)
                set_aside(self.index, set(earlier.files) - set(record.files))
            else:
                vacate(self.index, record)
            if edited:  # If a kill comes now, the next look at it measures it.
                record, documents = replace(record, outcome=""), {}
            fresh = {record.mask(f): masks[f.ending] for f in record.frames if f.frame not in edited}
            renames = [Rename(staged, mask, content_of(self.root / mask)) for mask, staged in fresh.items()]
            event = Event.of(record, "segmented", f"{source.name}: {result.outcome}")
            record = self._commit(record, documents, source, event, *renames)
            if edited:
                self.follow_edits(record, again=True)

    def decide(
        self,
        scan_id: str,
        decision: str,
        *,
        person: str,
        seen: str,
        masks: Mapping[int, np.ndarray] | None = None,
    ) -> ScanRecord:
        """Record what a person makes of a result, and bring its masks and DICOM objects into line.

        Args:
            scan_id: The result.
            decision: `accepted`, `corrected` or `rejected`. Which of the first two is recorded follows from
                whether any mask differs from the model's. `pending` takes a decision back, and restores the
                masks that corrections made here have replaced.
            person: Who decides.
            seen: The `revision` of the record that they were looking at.
            masks: For `corrected`, the new (H, W) class numbers of some frames, by their index.

        Raises:
            StaleError: The result or a mask file has changed since. `follow_edits` gives the present one.
            UserError: An argument is wrong, or a mask file cannot be read. Nothing has changed.
        """
        with self.index.locked():
            record, frames = self._as_seen(scan_id, seen)
            check_decision(record, decision, person, masks or {})
            drawn = model_masks(record) if decision == "pending" else masks or {}
            record, frames = redrawn(record, frames, drawn)
            record, renames = stage_redrawn(self.root, record, frames, drawn)
            if decision == "pending":  # An edit on disk is not ours to undo.
                record, event = decided_by_edits(self.root, record), "reopened"
            else:
                event = (record := decided(record, decision, person)).decision
            return self._publish(record, frames, Event.of(record, event, record.place, person), *renames)

    def is_whole(self, record: ScanRecord) -> bool:
        """Say whether all of a result's masks are there."""
        return all(exists(self.root / record.mask(frame)) for frame in record.frames)

    def follow_edits(self, record: ScanRecord, *, again: bool = False) -> ScanRecord:
        """Measure the masks that have changed, or `again` all, and make the DICOM results match them."""
        contents = mask_contents(self.root, record)
        if not (again or self._is_behind(record, contents)):
            return record
        with self.index.locked():
            if (current := self.index.result(scan_id=record.scan_id)) != record:  # Another process was first.
                return current or record
            measured, frames = measure_again(self.root, record, contents)
            if not frames:
                return self._commit(replace(decided(measured, "pending", ""), outcome="", failure=""), {})
            is_same = [f.pixels for f in measured.frames] == [f.pixels for f in record.frames]
            if is_same and record.decision != "pending":
                return self._publish(measured, frames)
            measured = decided_by_edits(self.root, measured)
            if measured.decision == record.decision == "pending":
                return self._publish(measured, frames)
            name = "corrected" if measured.decision == "corrected" else "reopened"
            event = Event.of(measured, name, f"{record.place}, on disk", measured.reviewer)
            return self._publish(measured, frames, event)

    def follow_all_edits(self) -> bool:
        """Follow the edits of every result, and say whether any has changed."""
        with self.index.locked():
            records = self.index.results()
        return [self.follow_edits(record) for record in records] != records

    def _as_seen(self, scan_id: str, seen: str) -> tuple[ScanRecord, list[FrameResult]]:
        record = self.index.result(scan_id=scan_id)
        if record is None:
            raise UserError(f"{self.root} has no result with the scan_id {scan_id}.")
        contents = mask_contents(self.root, record)
        if record.revision != seen or any(contents[frame.ending] != frame.digest for frame in record.frames):
            raise StaleError(f"The result of {record.input} has changed since it was shown. Look again.")
        record, frames = measure_again(self.root, record, contents)
        if not frames:
            raise FileError(record.input, "its edited mask cannot be read. Mend or delete that file.")
        return record, frames

    def _is_behind(self, record: ScanRecord, contents: Mapping[str, str]) -> bool:
        """Say whether a record, or its DICOM objects, no longer match its mask files."""
        if any(contents[frame.ending] not in ("", frame.digest) for frame in record.frames):
            return True
        if not all(contents.values()):
            return record.has_dicom
        if not record.outcome or any("finding" not in own for f in record.frames for own in f.lesions):
            return not any(frame.failure for frame in record.frames)
        if not self._gives_dicom(record) or record.failure or "overlay" in record.objects:
            return False
        return not record.objects or is_at_hand(self.index, record)

    def _gives_dicom(self, record: ScanRecord) -> bool:
        is_reported = record.outcome != "withheld" and record.decision != "rejected"
        return self.dicom and record.is_dicom and is_reported

    def _publish(self, record: ScanRecord, frames: list[FrameResult], *items: Rename | Event) -> ScanRecord:
        """Commit a measured record, with the outcome and the DICOM objects that follow from it."""
        result = ScanResult(
            scan=frames[0].scan,
            frames=frames,
            classes=record.classes,
            model_key=record.model_key,
            can_rule_out=bool(record.can_rule_out),
            signature=record.signature,
            sent_reports=self.index.sent_reports(record.scan_id),
        )
        record = replace(record, outcome=result.outcome, failure="").numbered(result.candidates)
        if not self._gives_dicom(record):
            return self._commit(record, {}, *items)
        with suppress(FileError):  # Of an archived scan, there can be no overlay.
            scan = open_input(self.index, record)
            scan.attributes, result = record.description["attributes"], replace(result, scan=scan)
        return self._commit(*stage_documents(self.root, record, result), *items)

    def _commit(
        self, record: ScanRecord, documents: Mapping[str, str], *items: InputRecord | Rename | Event
    ) -> ScanRecord:
        """Replace a result's DICOM objects with the staged ones, and delete those of any other kind."""
        record = replace(record, objects={kind: record.objects[kind] for kind in documents})
        renames = (
            Rename(documents.get(kind), path, content_of(self.root / path))
            for kind, path in record.documents.items()
        )
        self.index.commit(record, *renames, *items)
        return record

    def _stage(
        self, result: ScanResult, source: InputRecord, model: str
    ) -> tuple[ScanRecord, dict[str, str], dict[str, str]]:
        frames, masks = stage_masks(self.root, source.name, result, model=model)
        record = ScanRecord(
            scan_id=result.scan.id,
            fingerprint=source.fingerprint,
            input=source.name,
            place=source.name,
            description=json.loads(json.dumps(result.scan.describe())),
            classes=list(result.classes),
            model=model,
            model_key=result.model_key,
            model_outcome=result.outcome,
            outcome=result.outcome,
            can_rule_out=result.can_rule_out,
            frames=frames,
        ).numbered(result.candidates)
        if not self._gives_dicom(record):
            return record, masks, {}
        record, documents = stage_documents(self.root, record, result)
        return record, masks, documents
