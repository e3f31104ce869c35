"""What the index holds of a scan's result, and of an input file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..files import parts_of
from ..prediction.result import FrameResult


@dataclass(frozen=True, kw_only=True)
class FrameRecord:
    """One frame's mask file, and what is measured on it.

    Attributes:
        ending: What the mask's name adds to the result's place. A volume's frames share one.
        digest: Of that file as it was measured. Any other content is a person's edit.
        failure: Why an edited mask cannot be measured.
    """

    frame: int
    ending: str
    digest: str
    is_corrected: bool = False
    failure: str = ""
    model: str = ""
    review: str = ""
    confidence: float | None = None
    area_px: int | None = None
    area_mm2: float | None = None
    lesions: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(cls, result: FrameResult, classes: Sequence[str], **fields: Any) -> "FrameRecord":
        """Measure a frame's result."""
        mask = result.mask
        area_px, spacing = int(np.count_nonzero(mask)), result.scan.spacing_mm(mask)
        return cls(
            frame=result.index,
            review=" ".join(result.flags),
            confidence=result.confidence and round(result.confidence, 4),
            area_px=area_px,
            area_mm2=round(area_px * spacing[0] * spacing[1], 4) if spacing else None,
            lesions=[
                {"class": lesion.number, "class_name": classes[lesion.number], **lesion.measures}
                for lesion in result.lesions
            ],
            **fields,
        )


@dataclass(frozen=True, kw_only=True)
class ScanRecord:
    """The one result of a scan.

    Attributes:
        fingerprint: A digest of the file that it was first read from.
        input: That file's latest name.
        place: What its files are named after: `input`, until another scan takes that name.
        description: All of the scan but its pixels, so that it can be corrected once it is archived.
        has_dicom: Whether its SEG and SR are written, from the masks as they are.
        failure: Why they cannot be.
    """

    scan_id: str
    fingerprint: str
    input: str
    place: str
    description: dict[str, Any]
    classes: Sequence[str]
    model: str
    model_key: str
    outcome: str
    decision: str = "pending"
    frames: Sequence[FrameRecord]
    has_dicom: bool = False
    failure: str = ""

    @property
    def is_dicom(self) -> bool:
        """Whether the scan is a DICOM image."""
        return bool(self.description["attributes"])

    @property
    def documents(self) -> list[str]:
        """The paths of its SEG and its SR in the results folder."""
        return [f"dicom/{self.place}_{kind}.dcm" for kind in ("seg", "sr") if self.is_dicom]

    @property
    def files(self) -> list[str]:
        """The paths of all its files."""
        return [*dict.fromkeys(map(self.mask, self.frames)), *self.documents]

    def mask(self, frame: FrameRecord) -> str:
        """Return the path of a frame's mask."""
        return f"masks/{self.place}{frame.ending}"


@dataclass(frozen=True, kw_only=True)
class InputRecord:
    """What a file in the input folder held when it had this `stamp_of`: a scan, or a failure."""

    name: str
    stamp: list[int]
    fingerprint: str
    scan_id: str = ""
    failure: str = ""


def stamp_of(path: Path) -> list[int]:
    """Return what changes when a file is written or replaced, its two times last. A missing file has none."""
    try:
        parts = sorted((part.stat() for part in parts_of(path)), key=lambda status: status.st_ctime_ns)
    except OSError:
        return []
    return [n for part in parts for n in (part.st_ino, part.st_size, part.st_mtime_ns, part.st_ctime_ns)]
