"""Writing a result's files under temporary names, which the index then changes to their own."""

import io
import uuid
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path, PurePosixPath

import numpy as np
import pydicom

from ..dataset.naming import frame_path
from ..errors import FileError, UserError
from ..files import atomic_write, digest
from ..formats.dicom_results.source import KINDS
from ..formats.masks import write_mask, write_volume_mask
from ..formats.scan import Scan
from ..formats.volumes import VolumeScan
from ..prediction.frame_result import FrameResult
from ..prediction.result import ScanResult
from .records import FrameRecord, Rename, ScanRecord

_ENDING = ".staged"
_GRID_TOLERANCE_MM = 1e-3


def stage_masks(
    root: Path, place: str, result: ScanResult, *, model: str
) -> tuple[list[FrameRecord], dict[str, str]]:
    """Write a model's masks. Return each frame's record, and the staged file of each ending."""
    scan = result.scan
    if isinstance(scan, VolumeScan):
        endings = [f"_mask{scan.mask_suffix}"] * scan.count
    else:
        endings = [f"{frame_path('', frame.index, scan.count)}_mask.png" for frame in result.frames]
    staged = _write_masks(root, place, zip(endings, result.frames, strict=True), scan)
    digests = {ending: digest(root / name) for ending, name in staged.items()}
    return [
        FrameRecord.of(frame, result.classes, ending=ending, digest=digests[ending], model=model)
        for frame, ending in zip(result.frames, endings, strict=True)
    ], staged


def stage_redrawn(
    root: Path, record: ScanRecord, frames: Sequence[FrameResult], changed: Collection[int]
) -> tuple[ScanRecord, list[Rename]]:
    """Write the files that hold the changed frames. Return the record with their digests, and the renames."""
    before = {record.frames[index].ending: record.frames[index] for index in changed}
    pairs = [(own.ending, frames[own.frame]) for own in record.frames if own.ending in before]
    is_volume = pairs and frames[0].scan.affine is not None
    scan = _volume_like(root / record.mask(record.frames[0]), frames[0].scan) if is_volume else frames[0].scan
    staged = _write_masks(root, record.place, pairs, scan)
    digests = {ending: digest(root / name) for ending, name in staged.items()}
    after = [replace(own, digest=digests.get(own.ending, own.digest)) for own in record.frames]
    renames = [Rename(staged[ending], record.mask(own), own.digest) for ending, own in before.items()]
    return replace(record, frames=after), renames


def _volume_like(mask: Path, scan: Scan) -> VolumeScan:
    """The mask stands in for its scan, which may be archived."""
    volume = VolumeScan(mask)
    if (volume.shape, volume.count) != (scan.shape, scan.count) or not np.allclose(
        volume.volume.affine, np.asarray(scan.affine), atol=_GRID_TOLERANCE_MM
    ):
        raise FileError(mask, "it was saved on another grid than its scan's. Correct it where it was edited.")
    return volume


def _write_masks(
    root: Path, place: str, frames: Iterable[tuple[str, FrameResult]], scan: Scan
) -> dict[str, str]:
    staged = {}
    for ending, pairs in groupby(frames, lambda pair: pair[0]):
        own, staged[ending] = [frame for _, frame in pairs], _beside(f"masks/{place}{ending}")
        is_sealed = not any(frame.is_corrected for frame in own)
        if isinstance(scan, VolumeScan):
            masks = np.stack([frame.mask for frame in own])
            write_volume_mask(root / staged[ending], masks, scan, is_sealed=is_sealed)
        else:
            write_mask(root / staged[ending], own[0].mask, is_sealed=is_sealed)
    return staged


def stage_documents(root: Path, record: ScanRecord, result: ScanResult) -> tuple[ScanRecord, dict[str, str]]:
    """Write the DICOM objects. Return the record with their UIDs or their failure, and each kind's file."""
    # A run's folder is named after its scans' folder, and so perhaps after another patient.
    name = record.model.removeprefix("models:/") if record.model.startswith("models:/") else ""
    try:
        documents = dict(
            zip(("seg", "sr", "overlay"), replace(result, model_name=name).to_dicom(), strict=False)
        )
    except UserError as error:
        failure = f"its mask is written, but no SEG or SR: {error}. Export it again, or give --dicom false."
        return replace(record, objects={}, failure=failure), {}
    staged = {kind: _beside(record.documents[kind]) for kind in KINDS if kind in documents}
    for kind, file in staged.items():
        # In memory, since pydicom would put a traceback in the place of a full disk's error.
        pydicom.dcmwrite(content := io.BytesIO(), documents[kind], enforce_file_format=True)
        with atomic_write(root / file) as stream:
            stream.write(content.getbuffer())
    objects = {kind: str(documents[kind].SOPInstanceUID) for kind in staged}
    return replace(record, objects=objects, failure=""), staged


def discard_staged(root: Path) -> None:
    """Delete what a killed job left. This needs the index's lock, and no other job may be segmenting."""
    for path in (path for kind in ("masks", "dicom") for path in (root / kind).rglob(f".*{_ENDING}*")):
        path.unlink()


def _beside(file: str) -> str:
    """There a file gets its folder's disk and group, and fails early if it cannot be written."""
    return str(PurePosixPath(file).parent / f".{uuid.uuid4().hex}{_ENDING}")
