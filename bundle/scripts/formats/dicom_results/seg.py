"""A binary DICOM SEG of a still or a cine."""

import copy
from collections.abc import Sequence

import highdicom
import numpy as np
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.tag import Tag

from ..dicom import MAKER
from ..masks import PALETTE
from .source import Source

_LABEL_LENGTH = 64


class SegBuilder:
    """Collects masks at one bit a pixel, leaving out the empty ones.

    highdicom refuses a cine that has no frame of reference, so it builds the header for a still, and the
    frames are listed here.

    Args:
        source: The image.
        classes: The name of each class, the background first.
    """

    def __init__(self, source: Source, classes: Sequence[str]) -> None:
        self._source, self._classes = source, classes
        self._planes: dict[tuple[int, int], np.ndarray] = {}

    def add(self, frame: int, mask: np.ndarray) -> None:
        """Take the (H, W) class numbers of one frame."""
        for number in np.unique(mask[mask > 0]).tolist():
            self._planes[number, frame] = np.packbits(mask == number, bitorder="little")

    def build(self) -> Dataset:
        """Return the SEG. One with nothing marked holds a single empty frame."""
        pixels = self._source.scan.shape[0] * self._source.scan.shape[1]
        planes = dict(sorted(self._planes.items())) or {(1, 0): np.packbits(np.zeros(pixels, dtype=bool))}
        seg = self._header()
        template = seg.PerFrameFunctionalGroupsSequence[0]
        times = {frame: index for index, frame in enumerate(sorted({frame for _, frame in planes}), 1)}
        seg.PerFrameFunctionalGroupsSequence = [
            self._frame_group(template, number, frame, times[frame]) for number, frame in planes
        ]
        seg.NumberOfFrames, seg.PixelData = len(planes), _joined(list(planes.values()), pixels)
        return seg

    def _header(self) -> Dataset:
        still = copy.deepcopy(self._source.image)
        still.SOPClassUID = uid.UltrasoundImageStorage
        signature = self._source.signature
        standing = "ACCEPTED" if signature else "AUTOMATIC"
        built = highdicom.seg.Segmentation(
            [still],
            np.ones(self._source.scan.shape, dtype=np.uint8),
            "BINARY",
            [self._segment(number) for number in range(1, len(self._classes))],
            content_label="CORRECTED" if self._source.is_corrected else standing,
            content_creator_name=signature and signature.person_name,
            **self._source.identity("seg"),
        )
        seg = Dataset(built)
        seg.preamble, seg.file_meta, seg.PatientOrientation = built.preamble, built.file_meta, None
        seg.SharedFunctionalGroupsSequence[0].pop("SegmentIdentificationSequence", None)
        seg.DimensionOrganizationSequence[0].DimensionOrganizationUID = organization = self._source.uid(
            "axes"
        )
        seg.DimensionIndexSequence = [
            _dimension(organization, "SegmentIdentificationSequence", "ReferencedSegmentNumber"),
            _dimension(organization, "FrameContentSequence", "TemporalPositionIndex"),
        ]
        return seg

    def _segment(self, number: int) -> highdicom.seg.SegmentDescription:
        return highdicom.seg.SegmentDescription(
            segment_number=number,
            segment_label=self._classes[number].replace("\\", "/")[:_LABEL_LENGTH],
            segmented_property_category=codes.SCT.Tissue,
            segmented_property_type=codes.SCT.Tissue,
            algorithm_type="SEMIAUTOMATIC" if self._source.is_corrected else "AUTOMATIC",
            algorithm_identification=highdicom.AlgorithmIdentificationSequence(
                MAKER, codes.DCM.ArtificialIntelligence, self._source.model_key
            ),
            display_color=highdicom.color.CIELabColor.from_rgb(*PALETTE[number].tolist()),
        )

    def _frame_group(self, template: Dataset, number: int, frame: int, time: int) -> Dataset:
        group, segment, content = copy.deepcopy(template), Dataset(), Dataset()
        segment.ReferencedSegmentNumber = number
        content.TemporalPositionIndex, content.DimensionIndexValues = time, [number, time]
        group.SegmentIdentificationSequence, group.FrameContentSequence = [segment], [content]
        if self._source.scan.count > 1:
            group.DerivationImageSequence[0].SourceImageSequence[0].ReferencedFrameNumber = frame + 1
        return group


def _dimension(organization: str, group: str, keyword: str) -> Dataset:
    item = Dataset()
    item.DimensionOrganizationUID = organization
    item.FunctionalGroupPointer, item.DimensionIndexPointer = Tag(group), Tag(keyword)
    return item


def _joined(planes: list[np.ndarray], pixels: int) -> bytes:
    """Frames follow each other bit by bit, so only each eighth is sure to start on a byte."""
    eights = (np.stack(planes[start : start + 8]) for start in range(0, len(planes), 8))
    bits = (np.unpackbits(eight, axis=1, count=pixels, bitorder="little") for eight in eights)
    data = b"".join(np.packbits(part, bitorder="little").tobytes() for part in bits)
    return data + b"\0" * (len(data) % 2)
