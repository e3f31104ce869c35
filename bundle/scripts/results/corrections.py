"""Finding the masks that a person has edited, and reading them in whatever mode they were saved."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from ..dataset.legend import class_of
from ..errors import FileError
from ..formats.masks import PALETTE, PackedMask
from ..formats.outlines.reader import read_regions
from ..formats.outlines.region import OutlineRef, check_shape
from ..formats.pictures import open_picture
from ..formats.scan import Scan
from ..prediction.frame_result import FrameResult
from .records import FrameRecord, ScanRecord, content_of, pixels_digest

_REMEDY = "Keep the mask's own colours, or use class numbers as its values."


def mask_contents(root: Path, record: ScanRecord) -> dict[str, str]:
    """Return the `content_of` each of a result's masks now, by its ending."""
    masks = {frame.ending: record.mask(frame) for frame in record.frames}
    return {ending: content_of(root / mask) for ending, mask in masks.items()}


def edited_frames(root: Path, record: ScanRecord) -> dict[int, FrameRecord]:
    """Return the frames whose masks are a person's, or have changed and so may be."""
    now = mask_contents(root, record)
    return {
        f.frame: f for f in record.frames if now[f.ending] and (f.is_corrected or now[f.ending] != f.digest)
    }


def measure_again(
    root: Path, record: ScanRecord, contents: Mapping[str, str]
) -> tuple[ScanRecord, list[FrameResult]]:
    """Measure a result from its mask files. Return its record and, if they can all be read, its frames."""
    scan = Scan.from_description(record.description, Path(record.input), record.scan_id)
    frames, found = [], []
    for ending, group in groupby(record.frames, lambda frame: frame.ending):
        own = [replace(frame, digest=contents[ending] or frame.digest) for frame in group]
        try:
            masks = read_correction(root / record.mask(own[0]), scan, record.classes)
        except FileError as error:
            frames += [_unmeasured(frame, error.cause) for frame in own] if contents[ending] else own
            continue
        for frame, mask in zip(own, masks, strict=True):
            found.append(frame_result(frame, mask, scan))
            frames.append(frame.measured(found[-1], record.classes))
    return replace(record, frames=frames), found if len(found) == scan.count else []


def _unmeasured(frame: FrameRecord, cause: str) -> FrameRecord:
    return replace(frame, is_corrected=True, failure=cause, area_px=None, area_mm2=None, lesions=[])


def frame_result(frame: FrameRecord, mask: np.ndarray, scan: Scan) -> FrameResult:
    """Return a frame with this mask. What the model said of it holds only if the pixels are the model's."""
    result = FrameResult(scan=scan, index=frame.frame, packed=PackedMask(mask), links=frame.links)
    if pixels_digest(mask) != frame.original:
        return result
    confidence = frame.confidence or 0
    return replace(result, confidence=confidence, outcome=frame.outcome, flags=frame.review.split())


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
        if len(classes) <= 2:
            number = int(number != 0)
        elif number is None or number >= len(classes):
            raise FileError(path, f"its label {label} is none of the model's classes. {_REMEDY}")
        masks[frame][inside] = number
    return masks


def _by_own_colours(path: Path, scan: Scan, count: int) -> np.ndarray | None:
    """An editor may renumber a palette, and its eraser may leave transparent pixels."""
    rgba = np.asarray(open_picture(path).convert("RGBA"))
    check_shape(path, rgba.shape[:2], scan)
    weights = np.array([1 << 16, 1 << 8, 1])
    colours = (rgba[..., :3] @ weights) * (rgba[..., 3] > 127)
    matches = colours == (PALETTE[:count] @ weights)[:, None, None]
    if (count > 2 or matches[1].any()) and (colours == 0xFFFFFF).any():
        raise FileError(path, f"white is none of the model's classes. Erase with black. {_REMEDY}")
    return matches.argmax(0).astype(np.uint8) if matches.any(0).all() else None
