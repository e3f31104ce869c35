"""A Secondary Capture of one frame's result, for viewers that draw no SEG on ultrasound."""

from collections.abc import Iterator, Mapping, Sequence

import highdicom
import numpy as np
from pydicom import Dataset, uid

from ...errors import FileError
from ..dicom import MAKER, DicomScan
from ..measurements import Lesion
from ..scan import Scan
from .anatomy import side_of
from .drawing import MEASURED_LESIONS, Line, draw
from .source import NO_GROUNDS, Source

_PLAIN, _WARNING, _SIGNED, _SMALL_PRINT = "#ffffff", "#ffb340", "#7be38b", "#b8c0c8"


def build_overlay(
    source: Source, classes: Sequence[str], index: int, lesions: Sequence[Lesion], flags: Mapping[str, str]
) -> Dataset | None:
    """Return the picture of a frame with its lesions, unless the scan's pixels are no longer at hand."""
    scan, frame = source.scan, _pixels(source.scan, index)
    if frame is None:
        return None
    caption = [*_standing(source, flags), *_findings(source, classes, lesions), *_origin(source, index)]
    overlay = highdicom.SOPClass(
        study_instance_uid=source.image.StudyInstanceUID,
        sop_class_uid=uid.SecondaryCaptureImageStorage,
        modality="OT",  # No router that forwards ultrasound should send it back.
        transfer_syntax_uid=uid.ExplicitVRLittleEndian,
        **source.identity("overlay"),
    )
    overlay.copy_patient_and_study_information(source.image)
    overlay.set_pixel_data(
        draw(frame, lesions, caption, aspect=_aspect(scan, lesions)), "RGB", 8, generate_instance_uid=False
    )
    overlay.ImageType, overlay.ConversionType = ["DERIVED", "SECONDARY"], "WSD"
    overlay.BurnedInAnnotation, overlay.ImageComments = "YES", "\r\n".join(text for text, _ in caption)
    overlay.PatientOrientation = None
    overlay.ImageLaterality = side_of(scan.attributes) or None  # A series holds both sides.
    overlay.SourceImageSequence = [_reference(source, index)]
    if source.image.get("LossyImageCompression") == "01":
        overlay.LossyImageCompression = "01"
    return overlay


def _pixels(scan: Scan, index: int) -> np.ndarray | None:
    """The frame is read again, so its file must not have come to hold another patient's."""
    try:
        (frame,) = scan.frames([index])
        now = DicomScan(scan.path).attributes if scan.path.is_file() else scan.attributes
    except FileError:
        return None
    return (
        frame if all(now.get(n) == scan.attributes.get(n) for n in ("SOPInstanceUID", "PatientID")) else None
    )


def _aspect(scan: Scan, lesions: Sequence[Lesion]) -> float:
    """Regions may differ in scale, and then that of the largest lesion holds."""
    where = np.zeros(scan.shape, dtype=bool)
    for lesion in lesions[:1]:
        where[tuple((np.argwhere(lesion.inside.unpack()) + lesion.corner).T)] = True
    spacing = scan.spacing_mm(where)
    return spacing[0] / spacing[1] if spacing else scan.calibration.aspect


def _standing(source: Source, flags: Mapping[str, str]) -> Iterator[Line]:
    if source.signature:
        verb = "Corrected" if source.is_corrected else "Accepted"
        yield f"{verb} by {source.signature.person}, {source.signature.time:%Y-%m-%d %H:%M %Z}", _SIGNED
    else:
        yield ". ".join(["UNREVIEWED: no person has checked this", *flags.values()]), _WARNING


def _findings(source: Source, classes: Sequence[str], lesions: Sequence[Lesion]) -> Iterator[Line]:
    if not lesions:
        yield ("No finding" if source.may_rule_out else f"Nothing outlined. {NO_GROUNDS}"), _PLAIN
    for number, lesion in enumerate(lesions[:MEASURED_LESIONS], 1):
        size = (
            "{long_axis_mm:.1f} x {short_axis_mm:.1f} mm, {area_mm2:.1f} mm²"
            if "area_mm2" in lesion.measures
            else "{long_axis_px:.0f} x {short_axis_px:.0f} source pixels, scale unknown"
        )
        yield f"{number}  {classes[lesion.number]}: {size.format_map(lesion.measures)}", _PLAIN
    if smaller := lesions[MEASURED_LESIONS:]:
        yield f"and {len(smaller)} smaller", _PLAIN


def _origin(source: Source, index: int) -> Iterator[Line]:
    frame = f"Frame {index + 1} of {source.scan.count}. " if source.scan.count > 1 else ""
    yield f"{frame}{MAKER} model {source.model_name}", _SMALL_PRINT
    yield "Not a certified medical device", _SMALL_PRINT


def _reference(source: Source, index: int) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID = source.image.SOPClassUID
    item.ReferencedSOPInstanceUID = source.image.SOPInstanceUID
    if source.scan.count > 1:
        item.ReferencedFrameNumber = index + 1
    return item
