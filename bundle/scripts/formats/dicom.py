"""DICOM stills and cines, decoded a frame at a time."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.pixels import apply_color_lut, iter_pixels

from ..errors import FileError, reading
from . import jpeg_plugin
from .calibration import Calibration
from .grey import as_frame, black_and_white
from .scan import Scan

jpeg_plugin.register()

SUFFIXES = (".dcm", ".dicom")
MAKER = "SonoSwitch"
"""The Manufacturer of the DICOM files written here."""
IDENTIFIERS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
REQUIRED_IN_RESULTS = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "ReferringPhysicianName"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
OPTIONAL_IN_RESULTS = ("IssuerOfPatientID", "StudyDescription", "LossyImageCompression")
_ATTRIBUTES = (
    *(*IDENTIFIERS, *REQUIRED_IN_RESULTS, *OPTIONAL_IN_RESULTS),
    *("Modality", "InstanceNumber", "BodyPartExamined", "Manufacturer", "ManufacturerModelName"),
)
_IN_MEMORY = Path("The Dataset")
_PREAMBLE_BYTES = 128
# Each is named, so that whatever else is installed, such as GDCM, changes nothing.
_DECODERS = {
    **dict.fromkeys([*uid.UncompressedTransferSyntaxes, uid.RLELossless], ""),
    **dict.fromkeys([uid.JPEGBaseline8Bit, uid.JPEG2000Lossless, uid.JPEG2000], "pillow"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "pyjpegls"),
    **dict.fromkeys(jpeg_plugin.DECODER_DEPENDENCIES, jpeg_plugin.NAME),
}


class DicomScan(Scan):
    """A DICOM image of any colour model. Its frames come from its header, never from an array's shape."""

    def __init__(self, source: Path | pydicom.Dataset) -> None:
        self._source, path = source, source if isinstance(source, Path) else _IN_MEMORY
        with reading(path):
            self.header = header = read_header(source) if isinstance(source, Path) else source
            if "Rows" not in header or "Columns" not in header:
                raise FileError(path, "it is cut short or not a DICOM image. Export or copy it again.")
            super().__init__(path, (header.Rows, header.Columns), int(header.get("NumberOfFrames") or 1))
            self.attributes = {name: str(header.get(name) or "") for name in _ATTRIBUTES if name in header}
            self.calibration = Calibration.of(header)

    def _decode(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        for pixels in stored_frames(self._source, self.header, indices):
            with reading(self.path):
                frame = self._as_grey(pixels)
            yield frame

    def _as_grey(self, pixels: np.ndarray) -> np.ndarray:
        # pydicom has turned YBR into RGB, though the header still says YBR.
        if self.header.PhotometricInterpretation == "PALETTE COLOR":
            return self._palette[pixels]
        frame = as_frame(pixels, levels=self._levels)
        return 1 - frame if self.header.PhotometricInterpretation == "MONOCHROME1" else frame

    @cached_property
    def _palette(self) -> np.ndarray:
        indices = np.arange(2**self.header.BitsAllocated, dtype=np.uint16)[None]
        colours = apply_color_lut(indices, self.header)
        return as_frame(colours >> 8 if colours.max() > 255 else colours)[0]

    @cached_property
    def _levels(self) -> tuple[float, float]:
        """Give all frames one scale. Deep files often state more bits than they use."""
        if self.header.BitsStored == 8 and not self.header.PixelRepresentation:
            return 0, 255
        frames = stored_frames(self._source, self.header, range(self.count))
        return black_and_white(np.array([(pixels.min(), pixels.max()) for pixels in frames]))


def has_dicom_mark(path: Path) -> bool:
    """Say whether a file begins as a DICOM file does, whatever its name."""
    with path.open("rb") as stream:
        return stream.read(_PREAMBLE_BYTES + 4)[_PREAMBLE_BYTES:] == b"DICM"


def read_header(path: Path) -> pydicom.Dataset:
    """Read all but the pixels, even of an old file without a preamble."""
    return pydicom.dcmread(path, stop_before_pixels=True, force=True)


def stored_frames(
    source: Path | pydicom.Dataset, header: pydicom.Dataset, indices: Sequence[int]
) -> Iterator[np.ndarray]:
    """Yield frames as they are stored, but with YBR turned into RGB, or raise `FileError`."""
    with reading(path := source if isinstance(source, Path) else _IN_MEMORY):
        syntax = header.file_meta.get("TransferSyntaxUID", uid.ImplicitVRLittleEndian)
        if syntax not in _DECODERS:
            raise FileError(
                path,
                f"its transfer syntax, {syntax.name} ({syntax}), has no decoder here. "
                "Export it uncompressed, or as JPEG baseline.",
            )
        is_file = isinstance(source, Path)
        if is_file and (syntax.is_deflated or not has_dicom_mark(path)):  # pydicom cannot stream these.
            source = pydicom.dcmread(path, force=True)
            source.file_meta.TransferSyntaxUID = syntax
        # Without indices it walks a compressed file once, and not once for each frame.
        every = len(indices) == int(header.get("NumberOfFrames") or 1)
        frames = iter_pixels(source, indices=None if every else indices, decoding_plugin=_DECODERS[syntax])
    for _ in indices:
        with reading(path):
            pixels = next(frames, None)
        if pixels is None:
            raise FileError(path, "it holds fewer frames than its header says. Export or copy it again.")
        yield pixels
