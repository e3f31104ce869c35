"""A DICOM measurement report (TID 1500) of a still or a cine."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from ..dicom import MAKER
from ..measurements import Lesion
from .anatomy import finding_sites
from .source import NO_GROUNDS, SCHEME, Signature, Source, predecessor_of

MAX_FINDINGS = 500
_MEANING_LENGTH = 64
_REVIEW = Code("review", SCHEME, "Needs a second look")
_LESION_COUNT = Code("246206008", "SCT", "Number of lesions")
_NAMES = {
    "area": Code("42798000", "SCT", "Area"),
    "long_axis": Code("103339001", "SCT", "Long axis"),
    "short_axis": Code("103340004", "SCT", "Short axis"),
}
_UNITS = {
    "mm2": Code("mm2", "UCUM", "square millimeter"),
    "mm": Code("mm", "UCUM", "millimeter"),
    "px": Code("{pixels}", "UCUM", "pixels"),
}


class Reported(Protocol):
    """What the report takes from a finding."""

    @property
    def number(self) -> int: ...
    @property
    def best_frame(self) -> int: ...
    @property
    def lesion(self) -> Lesion: ...


class ReportBuilder:
    """Reports each finding once, on its best frame. Of more than `MAX_FINDINGS`, it keeps the first.

    Args:
        source: The image.
        classes: The name of each class, the background first.
        flags: The meaning of each review flag that the scan has.
    """

    def __init__(self, source: Source, classes: Sequence[str], flags: Mapping[str, str]) -> None:
        self._source, self._classes, self._flags = source, classes, dict(flags)
        self._sites = finding_sites(source.scan.attributes)

    def build(self, findings: Sequence[Reported]) -> Dataset:
        """Return the SR: verified and final if it is signed, and else preliminary."""
        device = sr.DeviceObserverIdentifyingAttributes(uid=self._source.device_uid, name=MAKER)
        groups = [self._region(finding) for finding in findings[:MAX_FINDINGS]]
        report = sr.MeasurementReport(
            observation_context=sr.ObservationContext(
                observer_device_context=sr.ObserverContext(codes.DCM.Device, device)
            ),
            procedure_reported=Code("363679005", "SCT", "Imaging procedure"),
            imaging_measurements=groups or [self._nothing_found()],
        )
        document = self._header()
        document.update(report[0])
        if self._source.signature:
            self._sign(document, self._source.signature)
        if earlier := predecessor_of(document.SOPInstanceUID, self._source.sent_reports):
            document.PredecessorDocumentsSequence = [_citation(document, earlier)]
        for element in document.iterall():
            if element.keyword == "ContinuityOfContent":  # Viewers show CONTINUOUS items without their names.
                element.value = "SEPARATE"
        if len(findings) > MAX_FINDINGS:
            document.CompletionFlagDescription = f"Only the {MAX_FINDINGS} largest findings"
        scheme = Dataset()
        scheme.CodingSchemeDesignator, scheme.CodingSchemeResponsibleOrganization = SCHEME, MAKER
        document.CodingSchemeIdentificationSequence = [scheme]
        return document

    def _header(self) -> Dataset:
        """Given the true content, highdicom would copy it, parse it and search it three times."""
        image, empty = self._source.image, sr.ContainerContentItem(codes.DCM.ImagingMeasurementReport)
        empty.ContentSequence = sr.ContentSequence()
        built = sr.ComprehensiveSR([image], empty, record_evidence=False, **self._source.identity("sr"))
        header = Dataset(built)
        header.preamble, header.file_meta = built.preamble, built.file_meta
        header.CurrentRequestedProcedureEvidenceSequence = [_citation(image, image.SOPInstanceUID)]
        return header

    def _sign(self, document: Dataset, signature: Signature) -> None:
        observer = Dataset()
        observer.VerifyingObserverName = signature.person_name
        observer.VerifyingObserverIdentificationCodeSequence = []
        institution = self._source.scan.attributes.get("InstitutionName", "").replace("\\", "/")
        observer.VerifyingOrganization = institution[:_MEANING_LENGTH] or "Not stated"
        observer.VerificationDateTime = signature.time.strftime("%Y%m%d%H%M%S%z")
        document.VerifyingObserverSequence = [observer]
        document.VerificationFlag, document.CompletionFlag = "VERIFIED", "COMPLETE"
        document.PreliminaryFlag = "FINAL"

    def _region(self, finding: Reported) -> sr.PlanarROIMeasurementsAndQualitativeEvaluations:
        frame, index, lesion = finding.best_frame, finding.number, finding.lesion
        image, frames = self._source.image, [frame + 1] if self._source.scan.count > 1 else None
        drawn_on = sr.SourceImageForRegion(image.SOPClassUID, image.SOPInstanceUID, frames)
        units = ("mm2", "mm", "mm") if "area_mm2" in lesion.measures else ("px",) * 3
        return sr.PlanarROIMeasurementsAndQualitativeEvaluations(
            tracking_identifier=sr.TrackingIdentifier(
                self._source.uid(frame, index), f"Lesion {index}" + (f", frame {frame + 1}" if frames else "")
            ),
            referenced_region=sr.ImageRegion(sr.GraphicTypeValues.POLYLINE, lesion.outline, drawn_on),
            finding_type=Code(
                f"class{lesion.number}",
                SCHEME,
                self._classes[lesion.number].replace("\\", "/")[:_MEANING_LENGTH],
            ),
            algorithm_id=sr.AlgorithmIdentification(MAKER, self._source.model_key),
            measurements=[
                sr.Measurement(code, lesion.measures[f"{name}_{unit}"], _UNITS[unit])
                for (name, code), unit in zip(_NAMES.items(), units, strict=True)
            ],
            finding_sites=self._sites,
            qualitative_evaluations=_evaluations(self._flags),
        )

    def _nothing_found(self) -> sr.MeasurementsAndQualitativeEvaluations:
        image, is_normal = self._source.image, self._source.may_rule_out
        return sr.MeasurementsAndQualitativeEvaluations(
            tracking_identifier=sr.TrackingIdentifier(self._source.uid("image"), "Whole image"),
            source_images=[sr.SourceImageForMeasurementGroup(image.SOPClassUID, image.SOPInstanceUID)],
            algorithm_id=sr.AlgorithmIdentification(MAKER, self._source.model_key),
            measurements=[sr.Measurement(_LESION_COUNT, 0, codes.UCUM.NoUnits)] if is_normal else None,
            finding_sites=self._sites,
            qualitative_evaluations=_evaluations(self._flags | ({} if is_normal else {"open": NO_GROUNDS})),
        )


def _citation(sibling: Dataset, uid: str) -> Dataset:
    """Refer to an object of another's class and series."""
    study, series, cited = Dataset(), Dataset(), Dataset()
    cited.ReferencedSOPClassUID, cited.ReferencedSOPInstanceUID = sibling.SOPClassUID, uid
    series.SeriesInstanceUID, series.ReferencedSOPSequence = sibling.SeriesInstanceUID, [cited]
    study.StudyInstanceUID, study.ReferencedSeriesSequence = sibling.StudyInstanceUID, [series]
    return study


def _evaluations(flags: Mapping[str, str]) -> list[sr.QualitativeEvaluation]:
    return [sr.QualitativeEvaluation(_REVIEW, Code(flag, SCHEME, flags[flag])) for flag in flags]
