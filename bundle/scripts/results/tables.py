"""`results.csv` and `lesions.csv`, which are views of the index."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..dataset.folder import Folder
from ..files import write_table
from ..formats.measurements import LESION_COLUMNS
from .folder import ResultsFolder
from .index import Index
from .records import FrameRecord, InputRecord, ScanRecord

Row = dict[str, Any]
"""A frame or a file: its cells of `results.csv`, its `lesions` and `digest`, and `is_present`."""

_ATTRIBUTES = {"patient_id": "PatientID", "accession": "AccessionNumber", "study_uid": "StudyInstanceUID"}
_COLUMNS = (
    *("input", "frame", "status", "message", "mask", "model", "area_px", "area_mm2", "review", "confidence"),
    *("scan_id", "outcome", "decision", "presence", *_ATTRIBUTES),
)
_NOT_THE_MODELS = dict.fromkeys(("model", "review", "confidence"))
_WAITING = "it is still being written, and waits for the next run."
_EDITED = "its mask has been edited, and is kept and measured. Delete the mask to segment it again."
_GONE = "its input is no longer in the folder."


def list_rows(
    results: ResultsFolder, folder: Folder, inputs: Mapping[str, InputRecord], records: Iterable[ScanRecord]
) -> list[Row]:
    """Return rows for every file of the input, and for archived scans for as long as their masks are kept."""
    by_id = {record.scan_id: record for record in records}
    rows = [
        row for record in by_id.values() for row in _result_rows(results, record, inputs.get(record.input))
    ]
    unread = folder.skipped | {str(problem.name): problem.cause for problem in folder.problems}
    for name in folder.images:
        source = inputs.get(name)
        if source and source.failure:
            rows.append(
                {"input": name, "status": "failed", "message": source.failure, "digest": source.fingerprint}
            )
        elif not (record := source and by_id.get(source.scan_id)):
            unread[name] = _WAITING
        elif record.input != name:
            copy = {"scan_id": record.scan_id, "message": f"it is the same scan as {record.input}."}
            rows.append({"input": name, "status": "skipped", **copy})
    rows += [{"input": name, "status": "skipped", "message": why} for name, why in unread.items()]
    return sorted(rows, key=lambda row: (row["input"], row.get("is_present", True)))


def known_failures(index: Index) -> set[tuple[str, str]]:
    """Return the `input` and `digest` of each row that has failed so far."""
    with index.locked():
        unread = {(source.name, source.fingerprint) for source in index.inputs().values() if source.failure}
        return unread | {
            (r.input, f.digest) for r in index.results() for f in r.frames if r.failure or f.failure
        }


def write_tables(root: Path, rows: Sequence[Row]) -> None:
    """Write both tables."""
    write_table(root / "results.csv", _COLUMNS, rows)
    lesions = (
        row | {"lesion": number, **lesion}
        for row in rows
        for number, lesion in enumerate(row.get("lesions", ()), 1)
    )
    write_table(
        root / "lesions.csv", ("input", "frame", "lesion", *LESION_COLUMNS, "scan_id", "outcome"), lesions
    )


def _result_rows(results: ResultsFolder, record: ScanRecord, source: InputRecord | None) -> Iterator[Row]:
    is_present = source is not None and source.scan_id == record.scan_id
    common = {name: getattr(record, name) for name in ("input", "scan_id", "outcome", "decision")}
    common |= {column: record.description["attributes"].get(name) for column, name in _ATTRIBUTES.items()}
    for frame in record.frames:
        if is_present or (results.root / record.mask(frame)).exists():
            status, message = _status(record, frame, dicom=results.dicom)
            message = message if is_present else f"{message} {_GONE}".strip()
            own = {"status": status, "message": message, "mask": record.mask(frame), "is_present": is_present}
            yield vars(frame) | common | own | (_NOT_THE_MODELS if frame.is_corrected else {})


def _status(record: ScanRecord, frame: FrameRecord, *, dicom: bool) -> tuple[str, str]:
    if frame.failure:
        return "failed", f"its edited mask is kept, but is not measured: {frame.failure}"
    if record.failure and dicom:
        return "failed", record.failure
    return ("skipped", _EDITED) if frame.is_corrected else ("ok", "")
