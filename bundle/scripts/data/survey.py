"""Decoding an image file once, to learn whether it can be used and what it shows."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..files import digest
from ..formats.dicom import DicomScan
from ..formats.kinds import open_scan
from ..formats.outlines.region import MAX_CLASS
from ..formats.scan import Spacing, spread
from ..formats.volumes import VolumeScan
from .lookalikes import look_of

_LOOKS_PER_FILE = 32


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What is known of an image file without its pixels. Most attributes are its `Scan`'s.

    Attributes:
        fingerprint: A digest of the file.
        pixels_fingerprint: A digest of its frames.
        looks: The look of its frames, or of an even sample of them.
        is_mask_like: Whether it holds only black and one other value, or only class numbers.
    """

    fingerprint: str
    pixels_fingerprint: str
    shape: tuple[int, int]
    count: int
    patient: str
    study: str
    scanner: str
    spacing_mm: Spacing | None
    looks: np.ndarray
    is_mask_like: bool


def survey(path: Path) -> Facts:
    """Decode every frame of an image, or raise `FileError`."""
    scan = open_scan(path)
    sampled, looks, brightest = set(spread(scan.count, _LOOKS_PER_FILE)), [], 0.0
    is_two_valued, has_shape = not isinstance(scan, DicomScan), False
    pixels = hashlib.sha256()
    for index, frame in enumerate(scan.frames()):
        pixels.update(frame.tobytes())
        top = float(frame.max())
        brightest = max(brightest, top)
        is_two_valued = is_two_valued and bool(((frame == 0) | (frame == top)).all())
        has_shape = has_shape or frame.min() < top
        if index in sampled:
            looks.append(look_of(frame))
    is_label_map = isinstance(scan, VolumeScan) and round(255 * brightest) <= MAX_CLASS
    return Facts(
        fingerprint=digest(path),
        pixels_fingerprint=pixels.hexdigest()[:16],
        shape=scan.shape,
        count=scan.count,
        patient=scan.patient,
        study=scan.study,
        scanner=scan.scanner,
        spacing_mm=scan.spacing_mm(),
        looks=np.array(looks),
        is_mask_like=has_shape and (is_two_valued or is_label_map),
    )
