"""What a model says of one scan."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydicom import Dataset

from ..formats.dicom_results.source import Signature, Source
from ..formats.scan import Scan
from .findings import Finding, find_findings
from .flags import FLAGS
from .frame_result import FrameResult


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

    @cached_property
    def candidates(self) -> list[Finding]:
        """Each lesion that the masks show, however many frames show it, the largest first."""
        return find_findings(self.frames, self.classes)

    @property
    def findings(self) -> list[Finding]:
        """The `candidates`, unless the result is withheld: then they are only a draft."""
        return [] if self.outcome == "withheld" else self.candidates

    @property
    def best_frame(self) -> int:
        """The frame that shows the result best: that of the largest lesion, or else the first."""
        return self.candidates[0].best_frame if self.candidates else self.frames[0].index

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
        # Whoever signed it has had the second look that a flag asks for.
        flags = {flag: FLAGS[flag] for flag in self.flags if not self.signature}
        frames = ((frame.index, frame.mask, frame.lesions) for frame in self.frames)
        return build_documents(
            source, self.classes, frames, self.findings, flags=flags, best_frame=self.best_frame
        )
