"""What a person may decide about a result, and what that does to its record."""

import base64
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import UserError
from ..prediction.frame_result import FrameResult
from .corrections import frame_result
from .records import ScanRecord, now

DECISIONS = ("pending", "accepted", "corrected", "rejected")
_NAME_BYTES = 63  # DICOM's limit for a person's name, less one separator.


def check_decision(record: ScanRecord, decision: str, person: str, masks: Mapping[int, np.ndarray]) -> None:
    """Raise `UserError` unless this person can be recorded as deciding so, with these masks."""
    if decision not in DECISIONS:
        raise UserError(f"There is no decision {decision!r}. Choose from: {', '.join(DECISIONS)}.")
    if not (person.strip() and person.isprintable() and len(person.encode()) <= _NAME_BYTES):
        raise UserError(f"A decision needs the reviewer's name, on one line of up to {_NAME_BYTES} bytes.")
    if masks and decision != "corrected":
        raise UserError(f"Only a correction takes masks, and this decision is {decision}.")
    shape, count = tuple(record.description["shape"]), len(record.frames)
    for index, mask in masks.items():
        if index not in range(count):
            raise UserError(f"{record.input} has no frame {index}: they run from 0 to {count - 1}.")
        if mask.shape != shape or not np.isin(mask, range(len(record.classes))).all():
            raise UserError(
                f"The mask of frame {index} must have the shape {shape}, and class numbers from 0 to "
                f"{len(record.classes) - 1}."
            )


def decided(record: ScanRecord, decision: str, person: str) -> ScanRecord:
    """Return a measured record with a decision. Its masks say whether an approval is a correction."""
    if decision == "pending":
        return replace(record, decision=decision, reviewer="", decided_at="")
    if decision != "rejected":
        decision = "corrected" if any(frame.is_corrected for frame in record.frames) else "accepted"
    return replace(record, decision=decision, reviewer=person.strip(), decided_at=now())


def decided_by_edits(root: Path, record: ScanRecord) -> ScanRecord:
    """Return a measured record as its files decide it: corrected by the last edit's owner, or pending."""
    edits = [root / record.mask(frame) for frame in record.frames if frame.is_corrected]
    if not edits:
        return decided(record, "pending", "")
    return decided(record, "corrected", _owner(max(edits, key=lambda path: path.stat().st_mtime_ns)))


def redrawn(
    record: ScanRecord, frames: Sequence[FrameResult], masks: Mapping[int, np.ndarray]
) -> tuple[ScanRecord, list[FrameResult]]:
    """Put other masks in the place of some, and measure them. The model's own are kept in the record."""
    records, results = list(record.frames), list(frames)
    for index, mask in masks.items():
        old, own = results[index], records[index]
        results[index] = frame_result(own, mask.astype(np.uint8), old.scan)
        kept = own.model_mask if old.is_corrected else base64.b64encode(old.packed.data).decode()
        own = replace(own, model_mask=kept if results[index].is_corrected else "")
        records[index] = own.measured(results[index], record.classes)
    return replace(record, frames=records), results


def model_masks(record: ScanRecord) -> dict[int, np.ndarray]:
    """Return the model's own masks that `redrawn` has kept, by frame."""
    packed = {frame.frame: base64.b64decode(frame.model_mask) for frame in record.frames if frame.model_mask}
    return {
        index: np.frombuffer(zlib.decompress(data), np.uint8).reshape(record.description["shape"])
        for index, data in packed.items()
    }


def _owner(path: Path) -> str:
    with suppress(KeyError, NotImplementedError):
        return path.owner()
    return f"account {path.stat().st_uid}"
