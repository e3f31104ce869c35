"""Entering a results folder of format 1, which kept a ledger by file name, into the index."""

import json
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import FileError, reading
from ..files import digest, exists
from ..formats.calibration import Calibration
from ..formats.dicom import DicomScan
from ..formats.masks import read_mask
from ..formats.scan import Scan
from ..formats.volumes import VolumeScan
from .folder import ResultsFolder
from .places import set_aside
from .records import Event, FrameRecord, InputRecord, ScanRecord, document_paths, pixels_digest

_MEASURED = ("frame", "model", "review", "confidence", "area_px", "area_mm2", "lesions")
_EDITED = "edited"  # No file has this digest, so the mask is measured like any other edit.


def migrate(results: ResultsFolder, classes: Sequence[str]) -> None:
    """Enter the ledger's results, each known by its file's digest until that file is read again.

    The ledger names no classes but those of its lesions, so `classes`, the present model's, stand in.
    """
    ledgers = sorted(results.root.glob(".ledger*.jsonl"), reverse=True)  # The first process's first.
    entries = {entry["input"]: entry for path in ledgers for entry in _read_ledger(path)}
    records = [record for entry in entries.values() if (record := _record(results.root, entry, classes))]
    with results.index.locked():
        for record in sorted(records, key=lambda record: not _is_edited(record)):
            if results.index.result(place=record.place):  # A kill cut an earlier migration short.
                continue
            if results.index.result(fingerprint=record.fingerprint) and not _is_edited(record):
                set_aside(
                    results.index, record.files
                )  # The input was moved or linked, and so segmented twice.
            else:
                if not record.is_dicom:  # These may be of an earlier file of that name.
                    set_aside(results.index, document_paths(record.place).values())
                results.index.commit(record, Event.of(record, "migrated", record.input))
        results.index.commit(
            *(_failed_input(name, entry) for name, entry in entries.items() if not entry["masks"])
        )
    for path in ledgers:
        path.unlink()


def _read_ledger(path: Path) -> Iterator[dict[str, Any]]:
    for line in path.read_bytes().splitlines():
        with suppress(ValueError):  # A kill may have cut the last line.
            yield json.loads(line)


def _failed_input(name: str, entry: dict[str, Any]) -> InputRecord:
    return InputRecord(
        name=name, stamp=[], fingerprint=entry["fingerprint"], failure=entry["results"][0]["message"]
    )


def _is_edited(record: ScanRecord) -> bool:
    return any(frame.digest == _EDITED for frame in record.frames)


def _record(root: Path, entry: dict[str, Any], classes: Sequence[str]) -> ScanRecord | None:
    name, rows = entry["input"], [row for row in entry["results"] if row["mask"]]
    scan = _scan(root, rows, count=len(entry["results"]))
    if scan is None:
        return None
    if entry["model_key"].endswith("+dicom") and all(row["status"] != "failed" for row in rows):
        _add_header(scan, root / document_paths(name)["seg"])
    digests = {mask: _digests(root / mask) for mask in entry["masks"]}
    names = dict(enumerate(classes)) | {
        item["class"]: item["class_name"] for row in rows for item in row["lesions"]
    }
    return ScanRecord(
        scan_id=f"migrated-{uuid.uuid4().hex[:15]}",
        fingerprint=entry["fingerprint"],
        input=name,
        place=name,
        description=scan.describe(),
        classes=[names.get(number, f"class {number}") for number in range(max(names) + 1)],
        model=max(row["model"] for row in rows),
        model_key=entry["model_key"].removesuffix("+dicom") if len(rows) == scan.count else "",
        model_outcome=(outcome := "found" if any(row["lesions"] for row in rows) else "none"),
        outcome=outcome,
        frames=[_frame(name, row, *digests[row["mask"]]) for row in rows],
    )


def _frame(name: str, row: dict[str, Any], content: str, originals: Sequence[str]) -> FrameRecord:
    return FrameRecord(
        ending=row["mask"].removeprefix(f"masks/{name}"),
        digest=content,
        original=originals[row["frame"] % len(originals)],
        **{column: row[column] for column in _MEASURED},
    )


def _digests(mask: Path) -> tuple[str, list[str]]:
    """Return the digests of a mask's file and of its frames, if they are still the model's."""
    with suppress(FileError):
        frames, is_edited = read_mask(mask)
        if not is_edited:
            return digest(mask), list(map(pixels_digest, frames))
    return _EDITED, [_EDITED]


def _scan(root: Path, rows: Sequence[dict[str, Any]], *, count: int) -> Scan | None:
    """Describe a scan from its results, since it may have been archived."""
    mask = next((root / row["mask"] for row in rows if exists(root / row["mask"])), None)
    if mask is None:
        return None
    try:
        scan = Scan(mask, read_mask(mask)[0].shape[1:3], count) if mask.suffix == ".png" else VolumeScan(mask)
    except FileError:
        return None
    placed = (
        item for row in rows for item in row["lesions"] if item.get("centre_row_mm") and item["centre_col"]
    )
    if scan.affine is None and (lesion := next(placed, None)):
        spacing = [
            round(lesion[f"centre_{axis}_mm"] / lesion[f"centre_{axis}"], 5) for axis in ("row", "col")
        ]
        scan.calibration = Calibration.uniform(spacing)
    return scan


def _add_header(scan: Scan, path: Path) -> None:
    """Take the patient, the study and the scan's UIDs from its SEG, if it has one."""
    with suppress(FileError), reading(path):
        seg = DicomScan(path)
        series = seg.header.ReferencedSeriesSequence[0]
        cited = series.ReferencedInstanceSequence[0]
        scan.shape, scan.attributes = (
            seg.shape,
            {**seg.attributes, "Modality": "US"}
            | {
                "SeriesInstanceUID": str(series.SeriesInstanceUID),
                "SOPInstanceUID": str(cited.ReferencedSOPInstanceUID),
                "SOPClassUID": str(cited.ReferencedSOPClassUID),
            },
        )
