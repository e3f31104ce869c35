"""An outlined case with its true masks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..errors import FileError
from ..formats.calibration import Spacing
from ..formats.kinds import open_scan
from ..formats.scan import Scan
from ..formats.volumes import VolumeScan
from .cases import Case, Split


@dataclass(frozen=True, kw_only=True)
class Outlined:
    """An outlined case without its pixels.

    Attributes:
        frames: The indices of its labelled frames.
        truth: Their (frames, H, W) class numbers, on the source's grid. Ignored pixels are `UNKNOWN`.
        spacing_mm: The scale where the outlines lie, if the file states it.
    """

    case: Case
    frames: list[int]
    truth: np.ndarray
    is_volume: bool
    scanner: str
    spacing_mm: Spacing | None


def read_truth(split: Split, case: Case, scan: Scan) -> Outlined:
    """Read a case's outlines, or raise `FileError`."""
    outline = split.rules.read(split.root, case, scan)
    if not outline:
        raise FileError(
            case.name, "its outline ignores every pixel, so it cannot be scored. Delete that outline."
        )
    truth = np.stack(list(outline.values()))
    spacing_mm = scan.spacing_mm(truth.max(0) > 0)
    return Outlined(
        case=case,
        frames=list(outline),
        truth=truth,
        is_volume=isinstance(scan, VolumeScan) and scan.count > 1,
        scanner=scan.scanner,
        spacing_mm=spacing_mm,
    )


def read_outlined(split: Split, case: Case) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield the index, the pixels and the class numbers of each labelled frame, or raise `FileError`."""
    scan = open_scan(split.root / case.name)
    outline = split.rules.read(split.root, case, scan)
    return zip(outline, scan.frames(list(outline)), outline.values(), strict=True)
