"""Writing a result's files under temporary names, which the index then changes to their own."""

import uuid
from pathlib import Path, PurePosixPath

import pydicom

from ..dataset.naming import frame_path
from ..errors import UserError
from ..files import atomic_write, digest
from ..formats import volumes
from ..formats.masks import write_mask, write_volume_mask
from ..prediction.result import ScanResult
from .records import FrameRecord

_ENDING = ".staged"


def stage_masks(
    root: Path, place: str, result: ScanResult, *, model: str
) -> tuple[list[FrameRecord], dict[str, str]]:
    """Write the masks. Return each frame's record, and the staged file of each ending."""
    scan = result.scan
    if isinstance(scan, volumes.VolumeScan):
        endings = [f"_mask{scan.mask_suffix}"] * scan.count
        staged = {endings[0]: _beside(f"masks/{place}")}
        write_volume_mask(root / staged[endings[0]], result.masks, scan)
    else:
        endings = [f"{frame_path('', frame.index, scan.count)}_mask.png" for frame in result.frames]
        staged = {ending: _beside(f"masks/{place}{ending}") for ending in endings}
        for frame, ending in zip(result.frames, endings, strict=True):
            write_mask(root / staged[ending], frame.mask)
    digests = {ending: digest(root / name) for ending, name in staged.items()}
    return [
        FrameRecord.of(frame, result.classes, ending=ending, digest=digests[ending], model=model)
        for frame, ending in zip(result.frames, endings, strict=True)
    ], staged


def stage_documents(root: Path, place: str, result: ScanResult) -> tuple[list[str], str]:
    """Write the SEG and the SR. Return their staged files, or else why there can be none."""
    try:
        documents = {_beside(f"dicom/{place}"): document for document in result.to_dicom()}
    except UserError as error:
        return [], f"its mask is written, but no SEG or SR: {error}. Export it again, or give --dicom false."
    for name, document in documents.items():
        with atomic_write(root / name) as stream:
            pydicom.dcmwrite(stream, document, enforce_file_format=True)
    return list(documents), ""


def discard_staged(root: Path) -> None:
    """Delete what a killed job left. No other job may be writing."""
    for path in (path for kind in ("masks", "dicom") for path in (root / kind).rglob(f".*{_ENDING}*")):
        path.unlink()


def _beside(file: str) -> str:
    """There a file gets its folder's disk and group, and fails early if it cannot be written."""
    return str(PurePosixPath(file).parent / f".{uuid.uuid4().hex}{_ENDING}")
