"""What the index holds of a scan's result, and of an input file."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..files import digest, exists, parts_of
from ..formats.dicom_results.source import KINDS, Signature
from ..prediction.findings import Finding
from ..prediction.frame_result import FrameResult, Link


@dataclass(frozen=True, kw_only=True)
class FrameRecord:
    """One frame's mask file, and what is measured on it.

    Attributes:
        ending: What the mask's name adds to the result's place. A volume's frames share one.
        digest: That file's `content_of` when it was measured.
        original: A digest of the model's own pixels. Any others are a person's correction.
        pixels: A digest of the pixels that were measured.
        model_mask: The model's own pixels, packed, once a decision has put others in their place.
        failure: Why an edited mask cannot be measured.
        links: As a `FrameResult` has them, so that corrected masks can be tracked without the scan.
        lesions: Their cells of `lesions.csv`, and whether each `is_best` of its finding.
    """

    frame: int
    ending: str
    digest: str
    original: str
    pixels: str = ""
    model_mask: str = ""
    is_corrected: bool = False
    failure: str = ""
    model: str = ""
    review: str = ""
    confidence: float | None = None
    presence: float | None = None
    outcome: str = ""
    time_ms: float | None = None
    links: Sequence[Link] | None = None
    area_px: int | None = None
    area_mm2: float | None = None
    lesions: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(
        cls, result: FrameResult, classes: Sequence[str], *, ending: str, digest: str, model: str
    ) -> FrameRecord:
        """Record what a model says of a frame."""
        record = cls(
            frame=result.index,
            ending=ending,
            digest=digest,
            original=pixels_digest(result.mask),
            model=model,
            review=" ".join(result.flags),
            confidence=round(result.confidence or 0, 4),
            presence=round(result.presence or 0, 4),
            outcome=result.outcome,
            time_ms=round(times[result.index], 3) if (times := result.scan.times_ms) else None,
            links=result.links,
        )
        return record.measured(result, classes)

    def measured(self, result: FrameResult, classes: Sequence[str]) -> FrameRecord:
        """Return it with the measurements of a mask."""
        mask = result.mask
        area_px, spacing = int(np.count_nonzero(mask)), result.scan.spacing_mm(mask)
        return replace(
            self,
            pixels=pixels_digest(mask),
            is_corrected=result.is_corrected,
            failure="",
            area_px=area_px,
            area_mm2=round(area_px * spacing[0] * spacing[1], 4) if spacing else None,
            lesions=[
                {"class": lesion.number, "class_name": classes[lesion.number], **lesion.measures}
                for lesion in result.lesions
            ],
        )


@dataclass(frozen=True, kw_only=True)
class ScanRecord:
    """The one result of a scan.

    Attributes:
        fingerprint: A digest of the file that it was first read from.
        input: That file's latest name.
        place: What its files are named after: `input`, until another scan takes that name.
        description: All of the scan but its pixels, so that it can be corrected once it is archived.
        model_outcome: What the model said. `outcome` is that too, until a person accepts or corrects it.
        decision: One of `DECISIONS`. It holds for as long as the masks' pixels stay the same.
        reviewer: Who decided: a name, or the account that owns a mask which was edited on disk.
        decided_at: When, as `now` gives it.
        can_rule_out: Whether the model has grounds to call a scan normal.
        objects: The UID of each DICOM object, by its kind. They match the masks and the decision as they are.
        failure: Why there can be none.
    """

    scan_id: str
    fingerprint: str
    input: str
    place: str
    description: dict[str, Any]
    classes: Sequence[str]
    model: str
    model_key: str
    model_outcome: str
    outcome: str
    decision: str = "pending"
    reviewer: str = ""
    decided_at: str = ""
    can_rule_out: bool = False
    frames: Sequence[FrameRecord]
    objects: dict[str, str] = field(default_factory=dict)
    failure: str = ""

    @property
    def revision(self) -> str:
        """Changes whenever its masks, its model or its decision do."""
        state = [[frame.digest for frame in self.frames], self.model_key, self.decision, self.reviewer]
        return hashlib.sha256(repr(state).encode()).hexdigest()[:16]

    @property
    def signature(self) -> Signature | None:
        """Who accepted or corrected it, and when."""
        is_approved = self.decision in ("accepted", "corrected")
        return Signature(self.reviewer, datetime.fromisoformat(self.decided_at)) if is_approved else None

    @property
    def accession(self) -> str:
        """The scan's accession number, if it has one."""
        return self.description["attributes"].get("AccessionNumber", "")

    @property
    def is_dicom(self) -> bool:
        """Whether the scan is a DICOM image."""
        return bool(self.description["attributes"])

    @property
    def has_dicom(self) -> bool:
        """Whether its DICOM objects are written."""
        return bool(self.objects)

    @property
    def documents(self) -> dict[str, str]:
        """The path of each kind of DICOM object in the results folder."""
        return document_paths(self.place) if self.is_dicom else {}

    @property
    def files(self) -> list[str]:
        """The paths of all its files."""
        return [*dict.fromkeys(map(self.mask, self.frames)), *self.documents.values()]

    def numbered(self, findings: Sequence[Finding]) -> ScanRecord:
        """Return it with each lesion's `finding`."""
        frames = {own.frame: replace(own, lesions=list(map(dict, own.lesions))) for own in self.frames}
        for finding in findings:
            for index, ranks in finding.regions.items():
                for rank in ranks:
                    is_best = (index, rank) == (finding.best_frame, ranks[0])
                    frames[index].lesions[rank] |= {"finding": finding.number, "is_best": is_best}
        return replace(self, frames=list(frames.values()))

    def mask(self, frame: FrameRecord) -> str:
        """Return the path of a frame's mask."""
        return f"masks/{self.place}{frame.ending}"


@dataclass(frozen=True, kw_only=True)
class InputRecord:
    """What an input file held when it had this `stamp_of`: a scan, a failure, or a reason to skip it."""

    name: str
    stamp: list[int]
    fingerprint: str
    scan_id: str = ""
    failure: str = ""
    skipped: str = ""


class Rename(NamedTuple):
    """A change to one file, by paths in the results folder.

    Attributes:
        source: The file that becomes `target`. Without one, `target` is deleted.
        replaces: The `content_of` that `target` must still have, so that a person's edit is never replaced.
    """

    source: str | None
    target: str
    replaces: str = ""


class Event(NamedTuple):
    """A line of the audit trail."""

    scan_id: str
    event: str
    detail: str = ""
    person: str = ""
    accession: str = ""
    model: str = ""

    @classmethod
    def of(cls, record: ScanRecord, event: str, detail: str = "", person: str = "") -> Event:
        """Say what happened to a result."""
        return cls(record.scan_id, event, detail, person, record.accession, record.model)


class Delivery(NamedTuple):
    """A PACS's last word on one DICOM object: it has stored it, unless there is a refusal."""

    pacs: str
    uid: str
    scan_id: str
    kind: str
    refusal: str
    time: str


def now() -> str:
    """Return the time in UTC, as the index writes it."""
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def document_paths(place: str) -> dict[str, str]:
    """Return the path of each kind of DICOM object."""
    return {kind: f"dicom/{place}_{kind}.dcm" for kind in KINDS}


def pixels_digest(mask: np.ndarray) -> str:
    """Tell uint8 class numbers from any others."""
    return hashlib.sha256(mask.tobytes()).hexdigest()[:16]


def content_of(path: Path) -> str:
    """Return a file's digest, empty only if there is no file: one that we may not read is someone's work."""
    return digest(path) or ("unreadable" if exists(path) else "")


def stamp_of(path: Path) -> list[int]:
    """Return what changes when a file is written or replaced, its two times last. A missing file has none."""
    try:
        parts = sorted((part.stat() for part in parts_of(path)), key=lambda status: status.st_ctime_ns)
    except OSError:
        return []
    return [n for part in parts for n in (part.st_ino, part.st_size, part.st_mtime_ns, part.st_ctime_ns)]
