"""Finding the masks that a person has edited, and reading them in whatever mode they were saved."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from ..dataset.legend import class_of
from ..errors import FileError
from ..files import digest
from ..formats.masks import PALETTE, PackedMask
from ..formats.outlines.reader import read_regions
from ..formats.outlines.region import OutlineRef, check_shape
from ..formats.pictures import open_picture
from ..formats.scan import Scan
from ..prediction.result import FrameResult, ScanResult
from .records import FrameRecord, ScanRecord

_REMEDY = "Keep the mask's own colours, or use class numbers as its values."


def mask_digests(root: Path, record: ScanRecord) -> dict[str, str]:
    """Return the digest that each of a result's masks has now, by its ending."""
    masks = {frame.ending: record.mask(frame) for frame in record.frames}
    return {ending: digest(root / mask) for ending, mask in masks.items()}


def edited_frames(root: Path, record: ScanRecord) -> dict[int, FrameRecord]:
    """Return the frames whose masks are a person's, whether or not they have been measured yet."""
    now = mask_digests(root, record)
    return {
        f.frame: f for f in record.frames if now[f.ending] and (f.is_corrected or now[f.ending] != f.digest)
    }


def with_frames(record: ScanRecord, frames: Sequence[FrameRecord]) -> ScanRecord:
    """Return a result with other frames, and the outcome and the decision that follow from them."""
    if any(frame.failure for frame in frames):
        return replace(record, frames=frames, outcome="", decision="pending")
    outcome = "found" if any(frame.lesions for frame in frames) else "none"
    decision = "corrected" if any(frame.is_corrected for frame in frames) else "pending"
    return replace(record, frames=frames, outcome=outcome, decision=decision)


def measure_again(
    root: Path, record: ScanRecord, changed: Mapping[str, str]
) -> tuple[ScanRecord, ScanResult | None]:
    """Measure the masks of these endings and digests. Return the record and, if it is whole, the result."""
    scan = Scan.from_description(record.description, Path(record.input), record.scan_id)
    read = lru_cache(1)(partial(read_correction, scan=scan, classes=record.classes))  # A volume has one file.
    frames, found = [], []
    for frame in record.frames:
        is_new = frame.ending in changed
        own: dict = {"ending": frame.ending, "digest": changed.get(frame.ending), "is_corrected": True}
        try:
            masks = read(root / record.mask(frame))
        except FileError as error:
            frames.append(FrameRecord(frame=frame.frame, failure=error.cause, **own) if is_new else frame)
            continue
        result = FrameResult(scan=scan, index=frame.frame, packed=PackedMask(masks[frame.frame % len(masks)]))
        frames.append(FrameRecord.of(result, record.classes, **own) if is_new else frame)
        found.append(replace(result, confidence=frames[-1].confidence, flags=frames[-1].review.split()))
    whole = ScanResult(scan=scan, frames=found, classes=record.classes, model_key=record.model_key)
    return with_frames(record, frames), whole if len(found) == scan.count else None


def read_correction(path: Path, scan: Scan, classes: Sequence[str]) -> np.ndarray:
    """Return the (frames, H, W) class numbers in a picture or a volume, or raise `FileError`."""
    if scan.affine is None and (mask := _by_own_colours(path, scan, len(classes))) is not None:
        return mask[None]
    legend = {f"#{bytes(colour).hex()}": number for number, colour in enumerate(PALETTE[: len(classes)])}
    legend |= {name: number for number, name in enumerate(classes)}
    masks = np.zeros((1 if scan.affine is None else scan.count, *scan.shape), dtype=np.uint8)
    for frame, label, inside in read_regions(
        path.parent, OutlineRef(path.name, frame=0), scan, contours="keep"
    ):
        number = class_of(label, legend)
        if len(classes) > 2 and (number is None or number >= len(classes)):
            raise FileError(path, f"its label {label} is none of the model's classes. {_REMEDY}")
        masks[frame][inside] = number if len(classes) > 2 else number != 0
    return masks


def _by_own_colours(path: Path, scan: Scan, count: int) -> np.ndarray | None:
    """An editor may renumber a palette, and its eraser may leave transparent pixels."""
    rgba = np.asarray(open_picture(path).convert("RGBA"))
    check_shape(path, rgba.shape[:2], scan)
    weights = np.array([1 << 16, 1 << 8, 1])
    colours = (rgba[..., :3] @ weights) * (rgba[..., 3] > 127)
    if count > 2 and (colours == 0xFFFFFF).any():
        raise FileError(path, f"white is none of the model's classes. {_REMEDY}")
    matches = colours == (PALETTE[:count] @ weights)[:, None, None]
    return matches.argmax(0).astype(np.uint8) if matches.any(0).all() else None
