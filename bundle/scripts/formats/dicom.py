"""DICOM stills and cines, decoded a frame at a time."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid

from ..errors import FileError, reading
from .calibration import Calibration, numbers
from .dicom_colours import read_palette
from .dicom_pixels import IN_MEMORY, frame_count, stored_frames, transfer_syntax
from .grey import as_frame, black_and_white
from .scan import Scan

SUFFIXES = (".dcm", ".dicom")
MAKER = "SonoSwitch"
"""The Manufacturer of the DICOM files written here."""
IDENTIFIERS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
REQUIRED_IN_RESULTS = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "ReferringPhysicianName"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
OPTIONAL_IN_RESULTS = (
    *("IssuerOfPatientID", "StudyDescription", "TimezoneOffsetFromUTC"),
    *("LossyImageCompression", "LossyImageCompressionRatio", "LossyImageCompressionMethod"),
    *("PatientIdentityRemoved", "DeidentificationMethod", "DeidentificationMethodCodeSequence"),
)
CODE_PARTS = ("CodeValue", "CodingSchemeDesignator", "CodeMeaning")
"""What is kept of each item of a code sequence."""
_ATTRIBUTES = (
    *(*IDENTIFIERS, *REQUIRED_IN_RESULTS, *OPTIONAL_IN_RESULTS),
    *("Modality", "InstanceNumber", "BodyPartExamined", "Manufacturer", "ManufacturerModelName"),
    *("InstitutionName", "AnatomicRegionSequence", "Laterality", "ImageLaterality"),
)
_PREAMBLE_BYTES = 128
_LOSSY_METHODS = dict.fromkeys([uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit], "ISO_10918_1") | {
    syntax: method
    for start, method in (("MPEG2", "ISO_13818_2"), ("MPEG4", "ISO_14496_10"), ("HEVC", "ISO_23008_2"))
    for syntax in uid.MPEGTransferSyntaxes
    if syntax.keyword.startswith(start)
}


class DicomScan(Scan):
    """A DICOM image of any colour model. Its frames come from its header, never from an array's shape."""

    def __init__(self, source: Path | pydicom.Dataset) -> None:
        self._source, path = source, source if isinstance(source, Path) else IN_MEMORY
        with reading(path):
            self.header = header = read_header(source) if isinstance(source, Path) else source
            if not all(isinstance(header.get(name), int) for name in ("Rows", "Columns")):
                raise FileError(path, "it is cut short or not a DICOM image. Export or copy it again.")
            super().__init__(path, (header.Rows, header.Columns), frame_count(header))
            self.attributes = _attributes(header)
            self.calibration = Calibration.of(header)
            self.times_ms = _times_ms(header, self.count)

    def _decode(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        for pixels in stored_frames(self._source, self.header, indices):
            with reading(self.path):
                frame = self._as_grey(pixels)
            yield frame

    def _as_grey(self, pixels: np.ndarray) -> np.ndarray:
        if self.header.PhotometricInterpretation == "PALETTE COLOR":
            first, greys = self._palette
            return greys.take(pixels.astype(np.intp) - first, mode="clip")
        frame = as_frame(pixels, levels=(0, 255) if pixels.dtype == np.uint8 else self._levels)
        return 1 - frame if self.header.PhotometricInterpretation == "MONOCHROME1" else frame

    @cached_property
    def _palette(self) -> tuple[int, np.ndarray]:
        first, colours = read_palette(
            self.header, is_little_endian=transfer_syntax(self.header).is_little_endian
        )
        return first, as_frame(colours[None])[0]

    @cached_property
    def _levels(self) -> tuple[float, float]:
        """Give all frames one scale. Deep files often state more bits than they use."""
        return black_and_white(lambda: stored_frames(self._source, self.header, range(self.count)))


def has_dicom_mark(path: Path) -> bool:
    """Say whether a file begins as a DICOM file does, whatever its name."""
    with path.open("rb") as stream:
        return stream.read(_PREAMBLE_BYTES + 4)[_PREAMBLE_BYTES:] == b"DICM"


def says_ultrasound(path: Path) -> bool:
    """Say whether a file's first bytes call it an ultrasound still or cine. Parsing is far slower."""
    with path.open("rb") as stream:
        start = stream.read(2 * _PREAMBLE_BYTES)[_PREAMBLE_BYTES:]
    tag = b"\x02\x00\x02\x00UI\x1c\x00"  # MediaStorageSOPClassUID, of 28 bytes.
    return start[:4] == b"DICM" and any(tag + b"1.2.840.10008.5.1.4.1.1.%d.1\0" % n in start for n in (3, 6))


def read_header(path: Path) -> pydicom.Dataset:
    """Read all but the pixels, even of an old file without a preamble."""
    return pydicom.dcmread(path, stop_before_pixels=True, force=True)


def is_own(header: pydicom.Dataset) -> bool:
    """Say whether an object is one of SonoSwitch's results."""
    return header.get("Manufacturer") == MAKER


def as_text(value: object) -> str:
    """Return a value as its file has it: pydicom splits text at each backslash. Codes become JSON."""
    if isinstance(value, pydicom.Sequence):
        return json.dumps([[as_text(item.get(part)) for part in CODE_PARTS] for item in value])
    return "\\".join(map(str, value)) if isinstance(value, pydicom.multival.MultiValue) else str(value or "")


def _times_ms(header: pydicom.Dataset, count: int) -> list[float]:
    for steps in (numbers(header, "FrameTimeVector")[1:], numbers(header, "FrameTime")[:1] * (count - 1)):
        if steps and len(steps) == count - 1 and all(0 < ms < np.inf for ms in steps):
            return list(accumulate(steps, initial=0.0))
    return []


def _attributes(header: pydicom.Dataset) -> dict[str, str]:
    attributes = {name: as_text(header.get(name)) for name in _ATTRIBUTES if name in header}
    if method := _LOSSY_METHODS.get(transfer_syntax(header)):  # Lossy, whatever it says.
        attributes["LossyImageCompression"] = "01"
        attributes.setdefault("LossyImageCompressionMethod", method)
    return attributes
