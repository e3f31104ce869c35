"""What a DICOM result takes from its source image: the patient, the study and its own identity."""

import json
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

from pydicom import Dataset, FileMetaDataset, uid
from pydicom.datadict import dictionary_VM
from pydicom.valuerep import DA, TM

from .... import __version__
from ..dicom import CODE_PARTS, IDENTIFIERS, MAKER, OPTIONAL_IN_RESULTS, REQUIRED_IN_RESULTS
from ..scan import Scan

KINDS = ("overlay", "sr", "seg")
"""The objects of a result, first those that more viewers show."""
SCHEME = "99SONOSWITCH"
NO_GROUNDS = "This model cannot rule a lesion out"

_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_OID, MAKER)
_SERIES = {"seg": (9001, "outlines"), "sr": (9002, "measurements"), "overlay": (9003, "overlays")}
_PROCESSING_EQUIPMENT = ["109102", "DCM", "Processing Equipment"]
_IMAGE_CLASSES = (uid.UltrasoundImageStorage, uid.UltrasoundMultiFrameImageStorage)
_NAME_LENGTH = 64
_ALLOWED = {
    "PatientSex": "[MFO]",
    "PatientIdentityRemoved": "YES|NO",
    "InstanceNumber": r"\+?0*[1-9]\d{0,8}",
    "TimezoneOffsetFromUTC": r"[+-](0\d|1[0-4])[0-5]\d",
    "LossyImageCompression": "0[01]",
    "LossyImageCompressionRatio": r"\d*\.?\d+([eE][+-]?\d+)?",
}


class Signature(NamedTuple):
    """Who accepted or corrected a result, and when."""

    person: str
    time: datetime

    @property
    def person_name(self) -> str:
        """The person as a DICOM name. Free text is all family name, and holds none of DICOM's separators."""
        return re.sub(r"[\\=^]", " ", self.person) + "^"


@dataclass(frozen=True, kw_only=True)
class Source:
    """A DICOM image as one model segmented it.

    Attributes:
        model_key: Tells the model, with its transforms, from any other.
        model_name: What people call it.
        result_key: Tells these masks and flags from any others.
        is_corrected: Whether a person has changed a mask.
        signature: Who vouches for the result, if anyone does.
        may_rule_out: Whether an empty mask means that there is no lesion.
        sent_reports: The UIDs of this scan's SRs that a PACS has, the oldest first.
    """

    scan: Scan
    model_key: str
    model_name: str
    result_key: str
    is_corrected: bool = False
    signature: Signature | None = None
    may_rule_out: bool = False
    sent_reports: Sequence[str] = ()

    @property
    def missing(self) -> list[str]:
        """The UIDs that a result must cite and that the image lacks."""
        return [keyword for keyword in IDENTIFIERS if not self.scan.attributes.get(keyword)]

    @cached_property
    def image(self) -> Dataset:
        """The header as highdicom needs it, whatever the scanner left out or wrote in an old style."""
        header, image = self.scan.attributes, Dataset()
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        for keyword in (*IDENTIFIERS, *REQUIRED_IN_RESULTS):
            setattr(image, keyword, _valid(keyword, header.get(keyword, "")))
        for keyword in OPTIONAL_IN_RESULTS:
            if value := _valid(keyword, header.get(keyword, "")):
                setattr(image, keyword, value)
        if image.get("PatientIdentityRemoved") == "YES" and "DeidentificationMethodCodeSequence" not in image:
            image.setdefault("DeidentificationMethod", "Not stated by the source image")
        image.Modality = header.get("Modality") or "US"
        image.SOPClassUID = _IMAGE_CLASSES[self.scan.count > 1]
        image.Rows, image.Columns = self.scan.shape
        return image

    def complete(self, result: Dataset) -> None:
        """Add the model, and the image's time zone and own SOP class: highdicom refuses a retired one."""
        if offset := self.image.get("TimezoneOffsetFromUTC"):  # It holds for the result's own times too.
            now = datetime.now(datetime.strptime(offset, "%z").tzinfo)
            result.TimezoneOffsetFromUTC = offset
            result.ContentDate = result.InstanceCreationDate = now.strftime("%Y%m%d")
            result.ContentTime = result.InstanceCreationTime = now.strftime("%H%M%S")
        for element in result.iterall():
            if element.keyword == "ReferencedSOPClassUID" and element.value in _IMAGE_CLASSES:
                element.value = self.scan.attributes["SOPClassUID"]
        result.ContributingEquipmentSequence = [self._model()]

    def _model(self) -> Dataset:
        item = Dataset()
        item.PurposeOfReferenceCodeSequence = [_code(_PROCESSING_EQUIPMENT)]
        item.Manufacturer, item.ManufacturerModelName = MAKER, self.model_name[:_NAME_LENGTH]
        item.SoftwareVersions, item.DeviceUID = self.model_key, self.device_uid
        return item

    def uid(self, *purpose: object) -> str:
        """Return a UID that follows from the scan's content, the model, the result and the purpose."""
        result = self.scan.id, self.model_key, self.result_key, self.is_corrected, *(self.signature or ())
        return _derived_uid(*result, *purpose)

    def identity(self, kind: str) -> dict[str, Any]:
        """Return highdicom's arguments for an object. A study's objects of one kind share a series."""
        number, title = _SERIES[kind]
        return {
            "series_instance_uid": _derived_uid(self.image.StudyInstanceUID, kind),
            "series_number": number,
            "series_description": f"{MAKER} {title}",
            "sop_instance_uid": self.uid(kind),
            "instance_number": int(
                _valid("InstanceNumber", self.scan.attributes.get("InstanceNumber", "")) or 1
            ),
            "specific_character_set": "ISO_IR 192",
            "manufacturer": MAKER,
            "manufacturer_model_name": MAKER,
            "software_versions": __version__,
            "device_serial_number": "none",
        }

    @property
    def device_uid(self) -> str:
        """Names the model as the observer."""
        return _derived_uid(self.model_key)


def predecessor_of(report: str, sent_reports: Sequence[str]) -> str | None:
    """Return the UID of the SR that this one replaces in the PACS, if there is one."""
    return next(reversed(list(takewhile(lambda sent: sent != report, sent_reports))), None)


def _valid(keyword: str, text: str) -> Any:
    """Mend an old-style date or time, and blank what DICOM does not allow, such as a date of zeros."""
    try:
        if keyword.endswith("Date"):
            return str(DA(text.replace(".", "")) or "")
        if keyword.endswith("Time"):
            return str(TM(text.replace(":", "")) or "")
    except ValueError:
        return ""
    if keyword.endswith("CodeSequence"):
        return [_code(parts) for parts in json.loads(text or "[]") if all(parts)]
    values = [text.replace("\\", "/")] if dictionary_VM(keyword) == "1" else text.split("\\")
    is_allowed = all(re.fullmatch(_ALLOWED.get(keyword, "(?s).*"), value) for value in values)
    return "\\".join(values) if is_allowed else ""


def _code(parts: list[str]) -> Dataset:
    item = Dataset()
    for keyword, text in zip(CODE_PARTS, parts, strict=True):
        setattr(item, keyword, text)
    return item


def _derived_uid(*parts: object) -> str:
    return f"2.25.{uuid.uuid5(_NAMESPACE, '/'.join(map(str, parts))).int}"
