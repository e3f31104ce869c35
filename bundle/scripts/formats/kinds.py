"""Telling what a file is, and opening an image of any kind."""

from enum import Enum
from os import PathLike
from pathlib import Path

import numpy as np
import numpy.typing as npt
from pydicom import Dataset
from pydicom.filereader import read_file_meta_info
from pydicom.uid import SecondaryCaptureImageStorage

from ..errors import FileError, reading
from . import dicom, pictures, video, volumes
from .grey import as_frame
from .scan import Scan

ScanSource = Scan | str | PathLike[str] | Dataset | npt.ArrayLike

_SEGMENTATION_CLASSES = ("1.2.840.10008.5.1.4.1.1.66.4", "1.2.840.10008.5.1.4.1.1.66.7")
_PARTIAL_SUFFIXES = (".part", ".partial", ".filepart", ".crdownload", ".tmp")


class Kind(Enum):
    """The kinds of file. Those from `HIDDEN` on are skipped, and their values say why."""

    PICTURE = "a picture"
    VOLUME = "a NIfTI, NRRD or MetaImage file"
    DICOM = "a DICOM image"
    VIDEO = "a video"
    SEGMENTATION = "a DICOM SEG"
    ANNOTATIONS = "JSON or XML"
    HIDDEN = "a hidden file"
    PARTIAL = "a copy that has not finished"
    DICOM_DOCUMENT = "a DICOM file without an image, such as a report or a DICOMDIR"
    OVERLAY = "a picture of one of SonoSwitch's own results"
    UNREAD_VIDEO = video.NEEDS_EXTRA
    GIF = "a GIF, which is not read. Export it as MP4 or DICOM, or its frames as PNG"
    OTHER = "not an image"


IMAGE_KINDS = (Kind.PICTURE, Kind.VOLUME, Kind.DICOM, Kind.VIDEO)
_BY_SUFFIX = {
    Kind.PARTIAL: _PARTIAL_SUFFIXES,
    Kind.PICTURE: pictures.SUFFIXES,
    Kind.VOLUME: volumes.SUFFIXES,
    Kind.ANNOTATIONS: (".json", ".xml"),
    Kind.VIDEO if video.IS_INSTALLED else Kind.UNREAD_VIDEO: video.SUFFIXES,
    Kind.GIF: (".gif",),
}


def kind_of(path: Path) -> Kind:
    """Go by the suffix or, as DICOM files often have none, by the first bytes."""
    name = path.name.lower()
    if name.startswith("."):
        return Kind.HIDDEN
    if path.exists() and not path.is_file():  # Reading a pipe would never end.
        return Kind.OTHER
    return next((kind for kind, ends in _BY_SUFFIX.items() if name.endswith(ends)), None) or _by_content(path)


def _by_content(path: Path) -> Kind:
    # A damaged file counts as DICOM where it may be one, so that it fails by name and is not passed by.
    is_named = path.suffix.lower() in dicom.SUFFIXES
    may_be = is_named or not path.suffix or path.suffix[1:].isdigit()
    try:
        with reading(path):
            if dicom.says_ultrasound(path):
                return Kind.DICOM
            if not dicom.has_dicom_mark(path):
                return Kind.DICOM if is_named or (may_be and not path.stat().st_size) else Kind.OTHER
            sop_class = read_file_meta_info(path).get("MediaStorageSOPClassUID")
            if sop_class in _SEGMENTATION_CLASSES:
                return Kind.SEGMENTATION
            if sop_class == SecondaryCaptureImageStorage and dicom.is_own(dicom.read_header(path)):
                return Kind.OVERLAY
            is_document = sop_class and sop_class.type == "SOP Class" and "Image" not in sop_class.name
            return (
                Kind.DICOM_DOCUMENT if is_document and "Rows" not in dicom.read_header(path) else Kind.DICOM
            )
    except FileError:
        return Kind.DICOM if may_be else Kind.OTHER


def open_scan(source: ScanSource) -> Scan:
    """Open an image file of any kind, a pydicom Dataset or an array of pixels, or raise `UserError`.

    An array is (H, W), (H, W, 3 or 4), or a stack of those.
    """
    if isinstance(source, Scan):
        return source
    if isinstance(source, Dataset):
        return dicom.DicomScan(source)
    if not isinstance(source, str | PathLike):
        return pictures.ArrayScan(source)
    path = Path(source)
    if path.name.lower().endswith(pictures.SUFFIXES):
        return pictures.ArrayScan(pictures.read_picture(path), path)
    if path.name.lower().endswith(video.SUFFIXES):
        return video.VideoScan(path)
    return volumes.VolumeScan(path) if path.name.lower().endswith(volumes.SUFFIXES) else dicom.DicomScan(path)


def load_frame(source: str | PathLike[str] | npt.ArrayLike) -> np.ndarray:
    """Return the frame of a still's path, or of its pixels."""
    if not isinstance(source, str | PathLike):
        return as_frame(source)
    scan = open_scan(source)
    if scan.count > 1:
        raise FileError(source, f"it has {scan.count} frames, where one is needed.")
    return next(scan.frames())
