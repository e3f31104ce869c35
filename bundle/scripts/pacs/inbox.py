"""A folder of received scans, into which only whole ones come, and in which none is overwritten."""

import filecmp
import os
import re
import shutil
import threading
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from pydicom import Dataset, uid
from pydicom.filereader import read_file_meta_info

from ..errors import FileError, UserError, reading
from ..files import digest, exists
from ..formats.dicom import IDENTIFIERS, is_own, read_header
from ..formats.dicom_pixels import frame_count, stored_frames, transfer_syntax
from ..formats.scan import check_size

ULTRASOUND_CLASSES = (
    *(uid.UltrasoundImageStorage, uid.UltrasoundMultiFrameImageStorage, uid.EnhancedUSVolumeStorage),
    *(uid.UID("1.2.840.10008.5.1.4.1.1.6"), uid.UID("1.2.840.10008.5.1.4.1.1.3")),  # Retired, but still sent.
)
CAPTURE_CLASSES = (
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
)
"""These count as ultrasound if their Modality says so."""
MEGABYTE = 10**6

_UID = re.compile(r"(?=.{1,64}$)[0-9]+(\.[0-9]+)*")
_END_OF_FRAMES = b"\xfe\xff\xdd\xe0\0\0\0\0"
_BEFORE_META_BYTES = 144
_PARTIAL = ".receiving"


class Status(IntEnum):
    """The answers to a C-STORE (PS3.4 B.2.3, PS3.7 C.5)."""

    SUCCESS = 0x0000
    CLASS_NOT_SUPPORTED = 0x0122
    OUT_OF_RESOURCES = 0xA700
    DOES_NOT_MATCH = 0xA900
    CANNOT_UNDERSTAND = 0xC000


class UnfitError(UserError):
    """An object is not taken in. The message holds nothing of the object's own text."""

    def __init__(self, status: Status, cause: str) -> None:
        super().__init__(cause)
        self.status = status


class DiskError(UnfitError):
    """No object can be taken in for now."""

    def __init__(self, cause: str) -> None:
        super().__init__(Status.OUT_OF_RESOURCES, cause)


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The size of the largest object to take, and how much of the disk to leave free for results."""

    max_object_mb: float
    min_free_mb: float


class Inbox:
    """Keeps each scan as `<StudyInstanceUID>/<SOPInstanceUID>.dcm`. Several threads may use it at once."""

    def __init__(self, root: Path, limits: Limits) -> None:
        self.root, self.max_bytes, self.min_free_mb = (
            root,
            int(limits.max_object_mb * MEGABYTE),
            limits.min_free_mb,
        )
        self._naming = threading.Lock()

    def prepare(self) -> None:
        """Make the folder, and delete what a kill left in it. No other job may be filling it."""
        self.root.mkdir(parents=True, exist_ok=True)
        for partial in self.root.glob(f".*{_PARTIAL}"):
            partial.unlink()

    def has(self, study: str, sop: str) -> bool:
        """Say whether an object is here."""
        return is_uid(study) and is_uid(sop) and (self.root / study / f"{sop}.dcm").is_file()

    def check_size(self, size_bytes: int) -> None:
        """Refuse an object that is too large."""
        if size_bytes > self.max_bytes:
            cause = f"it is over the limit of {self.max_bytes / MEGABYTE:g} MB (--max_object_mb)"
            raise UnfitError(Status.OUT_OF_RESOURCES, cause)

    def put(self, content: bytes) -> str | None:
        """Keep a DICOM file, and return its name once it would outlast a power cut.

        One of our own results is dropped, and has no name.

        Raises:
            UnfitError: It is refused, and nothing of it is left.
        """
        self.check_size(len(content))
        with self._partial(len(content)) as partial, partial.open("wb") as stream:
            stream.write(content)
            stream.flush()
            header = self._checked(partial, content)
            if header is None:
                return None
            os.fsync(stream.fileno())
            return self._name(partial, self.root / header.StudyInstanceUID / f"{header.SOPInstanceUID}.dcm")

    @contextmanager
    def _partial(self, size_bytes: int) -> Iterator[Path]:
        partial = self.root / f".{uuid.uuid4().hex}{_PARTIAL}"
        try:
            if shutil.disk_usage(self.root).free - size_bytes < self.min_free_mb * MEGABYTE:
                raise DiskError(f"the disk has under {self.min_free_mb:g} MB free (--min_free_mb)")
            yield partial
        except OSError as error:
            raise DiskError(f"it cannot be written ({error.strerror})") from error
        finally:
            with suppress(OSError):
                partial.unlink()

    def _checked(self, path: Path, content: bytes) -> Dataset | None:
        """Return the header of a whole ultrasound image, or nothing for one of our own results."""
        with _understanding(path):
            size_bytes = _inflated_size(path, content, self.max_bytes)
        self.check_size(size_bytes)
        with _understanding(path):
            header = read_header(path)
            if is_own(header):
                return None
            values = {keyword: str(header.get(keyword, "")) for keyword in (*IDENTIFIERS, "Modality")}
        _check_identity(values, header.file_meta)
        with _understanding(path):
            _check_pixels(path, header, is_closed=content.endswith(_END_OF_FRAMES))
        return header

    def _name(self, partial: Path, target: Path) -> str:
        """Other content under the same UID is kept beside the first."""
        with self._naming:
            target.parent.mkdir(exist_ok=True)
            if exists(target) and not filecmp.cmp(partial, target, shallow=False):
                target = target.with_stem(f"{target.stem}-{digest(partial)}")
            if not exists(target):
                partial.rename(target)
        for folder in (target.parent, self.root):
            _sync(folder)
        return target.relative_to(self.root).as_posix()


def is_uid(text: str) -> bool:
    """Say whether text is a UID, and so safe as a file's name. Leading zeros are common, and pass."""
    return bool(_UID.fullmatch(text))


@contextmanager
def _understanding(path: Path) -> Iterator[None]:
    try:
        with reading(path):
            yield
    except FileError as error:
        raise UnfitError(Status.CANNOT_UNDERSTAND, error.cause) from error


def _inflated_size(path: Path, content: bytes, limit: int) -> int:
    """Return how many bytes a file takes once it is read, or any number that is past the limit."""
    meta = read_file_meta_info(path)
    if meta.get("TransferSyntaxUID") != uid.DeflatedExplicitVRLittleEndian:
        return len(content)
    deflated = content[_BEFORE_META_BYTES + meta.FileMetaInformationGroupLength :]
    return len(zlib.decompressobj(-zlib.MAX_WBITS).decompress(deflated, limit + 1))


def _check_identity(values: dict[str, str], meta: Dataset) -> None:
    for keyword in IDENTIFIERS:
        if not is_uid(values[keyword]):
            raise UnfitError(Status.DOES_NOT_MATCH, f"its {keyword} is missing or is no UID")
        if meta.get(f"MediaStorage{keyword}", values[keyword]) != values[keyword]:
            raise UnfitError(Status.DOES_NOT_MATCH, f"its {keyword} is not the one that was announced")
    if values["SOPClassUID"] not in (*ULTRASOUND_CLASSES, *CAPTURE_CLASSES * (values["Modality"] == "US")):
        raise UnfitError(Status.CLASS_NOT_SUPPORTED, "it is no ultrasound image")


def _check_pixels(path: Path, header: Dataset, *, is_closed: bool) -> None:
    """Check the amount of pixel data. Compressed frames that lack their end mark may be cut anywhere."""
    count = frame_count(header)
    check_size(path, (header.get("Rows") or 1, header.get("Columns") or 1), count)
    is_doubtful = transfer_syntax(header).is_encapsulated and not is_closed
    list(stored_frames(path, header, [count - 1] if is_doubtful else []))


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
