"""A binary DICOM SEG of a still or a cine."""

import copy
import io
from collections.abc import Sequence
from functools import lru_cache

import highdicom
import numpy as np
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.tag import Tag

from ..dicom import MAKER
from ..joined import joined
from ..masks import PALETTE, PackedMask
from .source import Source

_LABEL_LENGTH = 64
_MAX_BYTES_IN_MEMORY = 2**25


class SegBuilder:
    """Collects masks, compressed, leaving out the empty ones.

    highdicom refuses a cine that has no frame of reference, so it builds the header for a still, and the
    frames are listed here.

    Args:
        source: The image.
        classes: The name of each class, the background first.
    """

    def __init__(self, source: Source, classes: Sequence[str]) -> None:
        self._source, self._classes = source, classes
        self._planes: dict[tuple[int, int], PackedMask] = {}

    def add(self, frame: int, mask: np.ndarray) -> None:
        """Take the (H, W) class numbers of one frame."""
        for number in range(1, mask.max() + 1):
            if (inside := mask == number).any():
                self._planes[number, frame] = PackedMask(np.packbits(inside, bitorder="little"))

    def build(self) -> Dataset:
        """Return the SEG. One with nothing marked holds a single empty frame.

        The PixelData of a long cine is a stream, which pydicom writes a piece at a time.
        """
        pixels = self._source.scan.shape[0] * self._source.scan.shape[1]
        planes = dict(sorted(self._planes.items())) or {(1, 0): PackedMask(np.zeros(-(-pixels // 8)))}
        seg = self._header()
        template = seg.PerFrameFunctionalGroupsSequence[0].DerivationImageSequence[0]
        times = {frame: index for index, frame in enumerate(sorted({frame for _, frame in planes}), 1)}
        seg.PerFrameFunctionalGroupsSequence = [
            self._frame_group(template, number, frame, times[frame]) for number, frame in planes
        ]
        seg.NumberOfFrames, seg.PixelData = len(planes), _pixel_data(list(planes.values()), pixels)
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
        group, segment, content = Dataset(), Dataset(), Dataset()
        segment.ReferencedSegmentNumber = number
        content.TemporalPositionIndex, content.DimensionIndexValues = time, [number, time]
        group.SegmentIdentificationSequence, group.FrameContentSequence = [segment], [content]
        derivation, image = Dataset(), Dataset()  # A deep copy for each frame takes far longer.
        image.update(template.SourceImageSequence[0])
        if self._source.scan.count > 1:
            image.ReferencedFrameNumber = frame + 1
        derivation.SourceImageSequence = [image]
        derivation.add(template["DerivationCodeSequence"])
        group.DerivationImageSequence = [derivation]
        return group


def _dimension(organization: str, group: str, keyword: str) -> Dataset:
    item = Dataset()
    item.DimensionOrganizationUID = organization
    item.FunctionalGroupPointer, item.DimensionIndexPointer = Tag(group), Tag(keyword)
    return item


def _pixel_data(planes: list[PackedMask], pixels: int) -> bytes | io.BufferedReader:
    """Frames follow each other bit by bit, so only each eighth is sure to start on a byte."""
    eights = [planes[start : start + 8] for start in range(0, len(planes), 8)]
    sizes = [-(-len(eight) * pixels // 8) for eight in eights]
    sizes[-1] += sum(sizes) % 2

    @lru_cache(maxsize=1)
    def piece(number: int) -> bytes:
        packed = np.stack([plane.unpack() for plane in eights[number]])
        bits = np.unpackbits(packed, axis=1, count=pixels, bitorder="little")
        return np.packbits(bits, bitorder="little").tobytes().ljust(sizes[number], b"\0")

    stream = joined(sizes, lambda number, offset, size: piece(number)[offset : offset + size])
    return stream if sum(sizes) > _MAX_BYTES_IN_MEMORY else stream.read()
