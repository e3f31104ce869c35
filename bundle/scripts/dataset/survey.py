"""Decoding an image file once, to learn whether it can be used and what it shows."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import FileError
from ..files import digest
from ..formats.calibration import Spacing
from ..formats.dicom import DicomScan
from ..formats.kinds import open_scan
from ..formats.outlines.region import MAX_CLASS
from ..formats.scan import spread
from ..formats.volumes import VolumeScan
from .cache import Cache, StoredArray, key_of
from .lookalikes import signature_of
from .traces import sketches_of
from .turned import discs_of

_FORMAT_VERSION = 3
_SIGNATURES_PER_FILE = 32
_MASK_LEVELS, _JPEG_NOISE = 5, 0.12


@dataclass(frozen=True, kw_only=True, slots=True)
class Facts:
    """What is known of an image file without its pixels. Most attributes are its `Scan`'s.

    Attributes:
        fingerprint: A digest of the file.
        pixels_fingerprint: A digest of its frames.
        signatures: The signature of its frames, or of an even sample of them.
        discs: What tells its first frame when that is mirrored or turned.
        sketches: What a model may keep of the signatures.
        is_mask_like: Whether it holds only black and a few flat values, or only class numbers.
    """

    fingerprint: str
    pixels_fingerprint: str
    shape: tuple[int, int]
    count: int
    patient: str
    study: str
    scanner: str
    spacing_mm: Spacing | None
    signatures: StoredArray
    discs: StoredArray
    sketches: tuple[str, ...]
    is_mask_like: bool


def survey(paths: Iterable[Path], cache_dir: Path | str | None = None) -> Iterator[Facts | FileError]:
    """Decode every frame of each image that the cache does not know. Yield its facts, or what is wrong."""
    cache = Cache(cache_dir, "facts", _FORMAT_VERSION)
    fingerprints = {path: digest(path) for path in paths}
    keys = {path: key_of(own or path, path.suffix.lower()) for path, own in fingerprints.items()}
    failures = cache.fill({key: path for path, key in keys.items()}, _decode)
    for path, key in keys.items():
        if key in failures:
            yield FileError(path, getattr(failures[key], "cause", str(failures[key])))
        else:
            values = json.loads(cache[key]["facts"][:].tobytes())
            values = {name: tuple(v) if isinstance(v, list) else v for name, v in values.items()}
            values |= {name: cache[key][name] for name in ("signatures", "discs")}
            yield Facts(fingerprint=fingerprints[path], **values)


def _decode(path: Path) -> dict[str, np.ndarray]:
    scan = open_scan(path)
    sampled, signatures, brightest = set(spread(scan.count, _SIGNATURES_PER_FILE)), [], 0.0
    is_flat, has_shape = not isinstance(scan, DicomScan), False
    pixels = hashlib.sha256()
    for index, frame in enumerate(scan.frames()):
        pixels.update(frame.tobytes())
        top = float(frame.max())
        brightest = max(brightest, top)
        is_flat = is_flat and _is_flat(frame, top)
        has_shape = has_shape or frame.min() < top
        if index == 0:
            discs = discs_of(frame)
        if index in sampled:
            signatures.append(signature_of(frame))
    is_label_map = isinstance(scan, VolumeScan) and round(255 * brightest) <= MAX_CLASS
    facts = {name: getattr(scan, name) for name in ("shape", "count", "scanner")} | {
        "patient": scan.attributes.get("PatientID", ""),
        "study": scan.attributes.get("StudyInstanceUID", ""),
        "pixels_fingerprint": pixels.hexdigest()[:16],
        "sketches": sketches_of(np.array(signatures)[:, 0]),
        "spacing_mm": scan.spacing_mm(),
        "is_mask_like": bool(has_shape and (is_flat or is_label_map)),
    }
    return {
        "facts": np.frombuffer(json.dumps(facts).encode(), dtype=np.uint8),
        "signatures": np.array(signatures),
        "discs": discs,
    }


def _is_flat(frame: np.ndarray, top: float) -> bool:
    """Say whether a frame is a few flat values with black, or black and white under JPEG's noise."""
    sample = frame[:: 1 + frame.shape[0] // 128, :: 1 + frame.shape[1] // 128]
    if len(np.unique(sample)) <= _MASK_LEVELS and len(levels := np.unique(frame)) <= _MASK_LEVELS:
        return bool(levels[0] == 0)
    is_white = sample > 1 - _JPEG_NOISE
    return bool(top > 0.99 and np.count_nonzero((sample > _JPEG_NOISE) & ~is_white) < 0.25 * is_white.sum())
