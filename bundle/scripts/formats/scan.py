"""What every kind of scan offers once it is open, and the limits on its size."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import FileError, UserError
from .calibration import Calibration, Spacing
from .orientation import Turn

MAX_PIXELS = 50_000_000
MAX_FRAMES = 20_000

_IDENTIFYING = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "PatientID")


class Scan:
    """A still, a cine or a sweep, as a series of upright grey frames. Subclasses decode them.

    Attributes:
        shape: The rows and columns of each frame.
        count: How many frames it has.
        attributes: What a DICOM header says of the patient, the study and the scanner, by keyword.
        affine: For a volume, from its file's (column, row, slice) to RAS millimetres.
        turn: For a volume that is not stored upright, what makes it so.
        times_ms: When each frame of a cine was taken, from the first, if its file states it.
    """

    attributes: Mapping[str, str] = {}
    calibration = Calibration()
    affine: np.ndarray | None = None
    turn: Turn | None = None
    times_ms: Sequence[float] = ()

    def __init__(self, path: Path, shape: Sequence[int], count: int = 1) -> None:
        check_size(path, shape, count)
        self.path, self.shape, self.count = path, (int(shape[0]), int(shape[1])), count

    @classmethod
    def from_description(cls, description: Mapping[str, Any], path: Path, id: str) -> Scan:
        """Return all of a scan but its pixels, which is enough to measure a mask and to report it."""
        scan = Scan(path, description["shape"], description["count"])
        scan.id, scan.attributes = id, description["attributes"]
        scan.calibration = Calibration(description["calibration"], description.get("aspect", 1))
        scan.turn = description.get("turn")
        scan.affine = description["affine"] and np.array(description["affine"])
        return scan

    def describe(self) -> dict[str, Any]:
        """Return the JSON values that `from_description` reads."""
        return self._identity() | {"attributes": self.attributes, "aspect": self.calibration.aspect}

    @cached_property
    def id(self) -> str:
        """A digest of its pixels, geometry, patient and UIDs. A rename or a lossless export keeps it."""
        total = hashlib.sha256(json.dumps(self._identity()).encode())
        for frame in self.frames():
            total.update(np.ascontiguousarray(frame).data)
        return total.hexdigest()[:24]

    @property
    def scanner(self) -> str:
        """The maker and the model, if the file states them."""
        return " ".join(filter(None, map(self.attributes.get, ("Manufacturer", "ManufacturerModelName"))))

    @property
    def frame_ms(self) -> float | None:
        """The mean time from one frame to the next, if it is known."""
        return self.times_ms[-1] / (self.count - 1) if len(self.times_ms) > 1 else None

    @property
    def is_cine(self) -> bool:
        """Whether its frames follow each other in time, unlike the slices of a volume."""
        return self.count > 1

    def frames(self, indices: Sequence[int] | None = None) -> Iterator[np.ndarray]:
        """Yield all or some frames as (H, W) float32 in [0, 1], one at a time, or raise `FileError`."""
        return self._decode(range(self.count) if indices is None else indices)

    def spacing_mm(self, mask: np.ndarray | None = None) -> Spacing | None:
        """Return the scale where a mask lies, or of the whole frame, if the file states it beyond doubt."""
        return self.calibration.spacing_mm(mask)

    def _identity(self) -> dict[str, Any]:
        """Stored results are found by a digest of this, so no key may be added for all scans, or moved."""
        return {
            "shape": self.shape,
            "count": self.count,
            "attributes": [self.attributes.get(name) for name in _IDENTIFYING],
            "calibration": self.calibration.regions,
            "affine": None if self.affine is None else self.affine.tolist(),
        } | ({"turn": self.turn} if self.turn else {})

    def _decode(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        raise FileError(self.path, "its pixels are not at hand.")


def check_size(path: Path, shape: Sequence[int], count: int = 1) -> None:
    """Refuse a file by its header, before its pixels are decoded."""
    if min(*shape, count) < 1:
        raise FileError(path, "it holds no pixels. Export it again.")
    if shape[0] * shape[1] > MAX_PIXELS:
        raise FileError(path, f"it is over the limit of {MAX_PIXELS:,} pixels a frame. Shrink it.")
    if count > MAX_FRAMES:
        raise FileError(path, f"it is over the limit of {MAX_FRAMES:,} frames. Export it in parts.")


def amount_error(
    found: int | None, expected: int, *, unit: str = "bytes of pixels", hint: str = ""
) -> UserError:
    """Return the refusal of a file that holds another amount than its header says. None is a larger one."""
    amount = f"more {unit} than" if found is None else f"{found:,} {unit}, not"
    cause = (
        "it is cut short or its header is wrong"
        if found is not None and found < expected
        else "its header is wrong"
    )
    sentences = (
        f"{cause}: it holds {amount} the {expected:,} that are stated.",
        hint,
        "Export or copy it again.",
    )
    return UserError(" ".join(filter(None, sentences)))


def spread(count: int, limit: int) -> list[int]:
    """Return up to `limit` of `count` indices, evenly spaced from the first to the last."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(int).tolist()
