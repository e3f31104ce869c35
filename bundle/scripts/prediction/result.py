"""What a model says of one scan."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydicom import Dataset

from ..formats.dicom_results.source import Signature, Source
from ..formats.masks import PackedMask
from ..formats.measurements import Lesion, find_lesions
from ..formats.scan import Scan
from .flags import FLAGS


@dataclass(frozen=True, kw_only=True)
class FrameResult:
    """The result on one frame.

    Attributes:
        index: The frame, from 0.
        confidence: The Dice that the model expects, from 0 to 1. A mask that a person corrected has none.
        presence: How likely a lesion looks, from 0 to 1.
        outcome: The model's: `found`, `none` or `withheld`.
        flags: The reasons for a second look, among `FLAGS`.
    """

    scan: Scan
    index: int
    packed: PackedMask
    confidence: float | None = None
    presence: float | None = None
    outcome: str = ""
    flags: Sequence[str] = ()

    @property
    def mask(self) -> np.ndarray:
        """(H, W) uint8 class numbers, on the scan's own grid."""
        return self.packed.unpack()

    @property
    def is_corrected(self) -> bool:
        """Whether a person drew the mask."""
        return self.confidence is None

    @cached_property
    def lesions(self) -> list[Lesion]:
        """Each connected region of each class with its measurements, the largest first."""
        return find_lesions(self.mask, self.scan.spacing_mm, aspect=self.scan.calibration.aspect)


@dataclass(frozen=True, kw_only=True)
class ScanResult:
    """One scan's masks, measurements and flags. It is in memory, and writes nothing.

    Attributes:
        classes: The name of each class, the background first.
        model_key: Tells the model, with its transforms, from any other.
        model_name: The model's name in the registry, if it has one.
        can_rule_out: Whether the model's `none` rests on limits that it learned, not just on an empty mask.
        signature: Who accepted or corrected it, if anyone has.
        sent_reports: The UIDs of this scan's SRs that a PACS has, the oldest first.
    """

    scan: Scan
    frames: Sequence[FrameResult]
    classes: Sequence[str]
    model_key: str
    model_name: str = ""
    can_rule_out: bool = False
    signature: Signature | None = None
    sent_reports: Sequence[str] = ()

    @property
    def masks(self) -> np.ndarray:
        """(frames, H, W) uint8 class numbers. For a long cine, take each frame's `mask` in turn."""
        return np.stack([frame.mask for frame in self.frames])

    @property
    def flags(self) -> list[str]:
        """The flags that any frame raises."""
        return [flag for flag in FLAGS if any(flag in frame.flags for frame in self.frames)]

    @property
    def presence(self) -> float | None:
        """The highest of its frames'."""
        return max((frame.presence for frame in self.frames if frame.presence is not None), default=None)

    @property
    def outcome(self) -> str:
        """`found` if any frame is, unless most are unfamiliar; `none` if all are; else `withheld`.

        Once a person has accepted it or corrected a mask, the masks alone decide.
        """
        outcomes = [frame.outcome for frame in self.frames]
        if self.signature or not all(outcomes):
            return "found" if any(frame.lesions for frame in self.frames) else "none"
        unfamiliar = sum(frame.outcome == "withheld" and "unfamiliar" in frame.flags for frame in self.frames)
        if "found" in outcomes and 2 * unfamiliar <= len(outcomes):
            return "found"
        return "none" if set(outcomes) == {"none"} else "withheld"

    @property
    def best_frame(self) -> int:
        """The frame that shows the result best: the first of those with the largest area of lesions."""
        return max(self.frames, key=lambda f: sum(lesion.measures["area_px"] for lesion in f.lesions)).index

    def to_dicom(self) -> list[Dataset]:
        """Return the SEG, the SR and, while the scan's pixels can be read, the overlay.

        A `withheld` result has none, and a scan without UIDs raises `UserError`.
        """
        if self.outcome == "withheld":
            return []
        # Importing highdicom takes most of a second.
        from ..formats.dicom_results.documents import build_documents

        content = hashlib.sha256(repr(sorted(self.scan.attributes.items())).encode())
        for frame in self.frames:
            content.update(frame.mask.tobytes() + " ".join(frame.flags).encode())
        source = Source(
            scan=self.scan,
            model_key=self.model_key,
            model_name=self.model_name or self.model_key,
            result_key=content.hexdigest(),
            is_corrected=any(frame.is_corrected for frame in self.frames),
            signature=self.signature,
            may_rule_out=self.can_rule_out or bool(self.signature),
            sent_reports=self.sent_reports,
        )
        unanswered = {} if self.signature else FLAGS  # A person has had the second look that a flag asks for.
        frames = (
            (f.index, f.mask, f.lesions, {flag: unanswered[flag] for flag in unanswered if flag in f.flags})
            for f in self.frames
        )
        return build_documents(source, self.classes, frames, best_frame=self.best_frame)
