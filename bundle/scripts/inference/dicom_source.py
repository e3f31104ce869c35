"""What a DICOM result takes from its source image: the patient, the study and its own identity."""

import uuid
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydicom import Dataset, FileMetaDataset, uid
from pydicom.valuerep import DA, TM

from ... import __version__
from ..formats.dicom import MAKER, DicomScan

_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_OID, MAKER)
_IDENTIFIERS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
_COPIED = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "ReferringPhysicianName"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
_COPIED_IF_PRESENT = ("IssuerOfPatientID", "StudyDescription", "LossyImageCompression")
_SERIES_NUMBERS = {"SEG": 9001, "SR": 9002}


@dataclass(frozen=True, kw_only=True)
class Source:
    """A DICOM image as one model segmented it.

    Attributes:
        model_key: Tells the model, with its transforms, from any other.
    """

    scan: DicomScan
    model_key: str

    @property
    def missing(self) -> list[str]:
        """The UIDs that a result must cite and that the image lacks."""
        return [keyword for keyword in _IDENTIFIERS if not self.scan.header.get(keyword)]

    @cached_property
    def image(self) -> Dataset:
        """The header as highdicom needs it, whatever the scanner left out or wrote in an old style."""
        header, image = self.scan.header, Dataset()
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        for keyword in (*_IDENTIFIERS, *_COPIED, *(name for name in _COPIED_IF_PRESENT if name in header)):
            setattr(image, keyword, _valid(keyword, str(header.get(keyword) or "")))
        image.Modality = header.get("Modality") or "US"
        image.SOPClassUID = (
            uid.UltrasoundMultiFrameImageStorage if self.scan.count > 1 else uid.UltrasoundImageStorage
        )
        image.Rows, image.Columns = self.scan.shape
        return image

    def restore_class(self, result: Dataset) -> None:
        """Have a result cite the image's own SOP class, which may be a retired one that highdicom refuses."""
        for element in result.iterall():
            if element.keyword == "ReferencedSOPClassUID":
                element.value = self.scan.header.SOPClassUID

    def uid(self, *purpose: object) -> str:
        """Return a UID that the same image, model and purpose always give."""
        return _derived_uid(self.image.StudyInstanceUID, self.image.SOPInstanceUID, self.model_key, *purpose)

    def identity(self, modality: str) -> dict[str, Any]:
        """Return highdicom's arguments for a result. Those of one source series share a series."""
        return {
            "series_instance_uid": _derived_uid(self.image.SeriesInstanceUID, self.model_key, modality),
            "series_number": _SERIES_NUMBERS[modality],
            "series_description": f"{MAKER} automatic {modality}, not reviewed",
            "sop_instance_uid": self.uid(modality),
            "instance_number": max(1, int(self.scan.header.get("InstanceNumber") or 1)),
            "specific_character_set": "ISO_IR 192",
            "manufacturer": MAKER,
            "manufacturer_model_name": MAKER,
            "software_versions": __version__,
            "device_serial_number": self.model_key,
        }

    @property
    def device_uid(self) -> str:
        """Names the model as the observer."""
        return _derived_uid(self.model_key)


def _valid(keyword: str, text: str) -> str:
    """Mend an old-style date or time, and blank what DICOM does not allow, such as a date of zeros."""
    try:
        if keyword.endswith("Date"):
            return str(DA(text.replace(".", "")) or "")
        if keyword.endswith("Time"):
            return str(TM(text.replace(":", "")) or "")
    except ValueError:
        return ""
    return "" if keyword == "PatientSex" and text not in ("M", "F", "O") else text


def _derived_uid(*parts: object) -> str:
    return f"2.25.{uuid.uuid5(_NAMESPACE, '/'.join(map(str, parts))).int}"
