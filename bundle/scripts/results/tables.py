"""`results.csv`, `lesions.csv` and `findings.csv`, which are views of the index."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..dataset.folder import Folder
from ..files import exists, write_table
from ..formats.measurements import LESION_COLUMNS
from .folder import ResultsFolder
from .index import Index
from .records import FrameRecord, InputRecord, ScanRecord

Row = dict[str, Any]
"""A frame or a file: its cells of `results.csv`, its `lesions` and `digest`, and `is_present`."""

_ATTRIBUTES = {"patient_id": "PatientID", "accession": "AccessionNumber", "study_uid": "StudyInstanceUID"}
_COLUMNS = (
    *("input", "frame", "status", "message", "mask", "model", "area_px", "area_mm2", "review", "confidence"),
    *("scan_id", "outcome", "decision", "presence", *_ATTRIBUTES, "reviewer", "time_ms"),
)
_LESION_COLUMNS = ("input", "frame", "lesion", *LESION_COLUMNS, "scan_id", "outcome", "decision", "finding")
_FINDING_COLUMNS = (
    *("input", "finding", "class_name", "first_frame", "last_frame", "best_frame"),
    *(name for name in LESION_COLUMNS if name != "class_name"),
    *("scan_id", "decision"),
)
_NOT_THE_MODELS = dict.fromkeys(("model", "review", "confidence"))
_WAITING = "it is still being written, and waits for the next run."
_EDITED = "its mask has been edited, and is kept and measured. Delete the mask to segment it again."
_GONE = "its input is no longer in the folder."


def enter_listing(index: Index, folder: Folder, inputs: Mapping[str, InputRecord]) -> None:
    """Note all that the input folder now holds, so that the tables can be written without it."""
    reasons = folder.skipped | {str(problem.name): problem.cause for problem in folder.problems}
    reasons |= {name: _WAITING for name in folder.images if name not in inputs}
    skipped = [InputRecord(name=name, stamp=[], fingerprint="", skipped=why) for name, why in reasons.items()]
    with index.locked():
        index.replace_inputs([*skipped, *inputs.values()])


def write_tables(results: ResultsFolder) -> list[Row]:
    """Write the tables from the index alone, and return the rows of `results.csv`."""
    with results.index.locked():
        rows = _list_rows(results)
        write_table(results.root / "results.csv", _COLUMNS, rows)
        lesions = (
            row | {"lesion": number, **lesion}
            for row in rows
            for number, lesion in enumerate(row.get("lesions", ()), 1)
        )
        write_table(results.root / "lesions.csv", _LESION_COLUMNS, lesions)
        write_table(results.root / "findings.csv", _FINDING_COLUMNS, list_findings(filter(is_reported, rows)))
    return rows


def is_reported(row: Row) -> bool:
    """Say whether the lesions of a row's scan are findings."""
    return row.get("outcome") == "found" and row["decision"] != "rejected"


def list_findings(rows: Iterable[Row]) -> list[Row]:
    """Return a row for each finding of these frames: that of its best frame, with its `sections` by frame."""
    best, sections = {}, defaultdict[tuple[str, int], dict[int, Row]](dict)
    for row in rows:
        for lesion in (own for own in row["lesions"] if "finding" in own):
            key = row["scan_id"], lesion["finding"]
            sections[key].setdefault(row["frame"], lesion)
            if lesion["is_best"]:
                best[key] = row | {"area_mm2": None, **lesion, "best_frame": row["frame"]}
    findings = (
        row | {"first_frame": min(sections[key]), "last_frame": max(sections[key]), "sections": sections[key]}
        for key, row in best.items()
    )
    return sorted(findings, key=lambda row: (row["input"], row["scan_id"], row["finding"]))


def known_failures(index: Index) -> set[tuple[str, str]]:
    """Return the `input` and `digest` of each row that has failed so far."""
    with index.locked():
        unread = {(source.name, source.fingerprint) for source in index.inputs().values() if source.failure}
        return unread | {
            (r.input, f.digest) for r in index.results() for f in r.frames if r.failure or f.failure
        }


def _list_rows(results: ResultsFolder) -> list[Row]:
    """Return rows for every file of the input, and for archived scans for as long as their masks are kept."""
    inputs, by_id = results.index.inputs(), {record.scan_id: record for record in results.index.results()}
    rows = [
        row for record in by_id.values() for row in _result_rows(results, record, inputs.get(record.input))
    ]
    for name, source in inputs.items():
        if source.failure:
            rows.append(
                {"input": name, "status": "failed", "message": source.failure, "digest": source.fingerprint}
            )
        elif not (record := by_id.get(source.scan_id)):
            rows.append({"input": name, "status": "skipped", "message": source.skipped or _WAITING})
        elif record.input != name:
            copy = {"scan_id": record.scan_id, "message": f"it is the same scan as {record.input}."}
            rows.append({"input": name, "status": "skipped", **copy})
    return sorted(rows, key=lambda row: (row["input"], row.get("is_present", True)))


def _result_rows(results: ResultsFolder, record: ScanRecord, source: InputRecord | None) -> Iterator[Row]:
    is_present = source is not None and source.scan_id == record.scan_id
    common = {name: getattr(record, name) for name in ("input", "scan_id", "outcome", "decision", "reviewer")}
    common |= {column: record.description["attributes"].get(name) for column, name in _ATTRIBUTES.items()}
    for frame in record.frames:
        if is_present or exists(results.root / record.mask(frame)):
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
