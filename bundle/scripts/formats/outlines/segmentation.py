"""DICOM SEG files: binary, fractional and label maps."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydicom import Dataset

from ...errors import FileError, UserError, reading
from ..dicom import MAKER, as_text, read_header
from ..dicom_pixels import frame_count, stored_frames
from ..scan import Scan, check_size
from .region import Region, check_shape


def is_own_result(path: Path) -> bool:
    """Say whether SonoSwitch wrote a SEG. One that a person corrected names their viewer as its maker."""
    with reading(path):
        return read_header(path).get("Manufacturer") == MAKER


def outlined_uids(path: Path) -> list[str]:
    """Return the SOP Instance UIDs of the images that a SEG outlines, or raise `FileError`."""
    with reading(path):
        header = read_header(path)
        uids = {str(source.ReferencedSOPInstanceUID) for _, source in _sources(header)}
    if not uids:
        raise FileError(path, "its frames name no source image. Export it again with its images loaded.")
    return sorted(uids)


def segmentation_regions(path: Path, scan: Scan) -> Iterator[Region]:
    """Read the segments that a SEG draws on this image."""
    header, uid = read_header(path), scan.attributes.get("SOPInstanceUID")
    check_size(path, (header.Rows, header.Columns))
    check_shape(path, (header.Rows, header.Columns), scan)
    names = {int(item.SegmentNumber): as_text(item.SegmentLabel) for item in header.SegmentSequence}
    sources = {index: source for index, source in _sources(header) if source.ReferencedSOPInstanceUID == uid}
    if not sources:
        raise FileError(path, f"it was not drawn on {scan.path.name}. Pair it with its own image.")
    for (index, source), values in zip(
        sources.items(), stored_frames(path, header, list(sources)), strict=True
    ):
        if (kept := source.get("SpatialLocationsPreserved")) in ("NO", "REORIENTED_ONLY"):
            raise FileError(
                path,
                f"its pixels are not laid as its image's (SpatialLocationsPreserved is {kept}). "
                "Export it on the image's own grid, without turning or resampling.",
            )
        number = source.get("ReferencedFrameNumber") or (1 if scan.count == 1 else None)
        if not isinstance(number, int) or not 1 <= number <= scan.count:
            raise FileError(path, "it does not say which frame of the cine it outlines. Export it again.")
        if header.SegmentationType == "LABELMAP":
            ground = header.get("PixelPaddingValue", 0)
            yield from (Region(number - 1, name, values == n) for n, name in names.items() if n != ground)
        else:
            segment = _group(header, index, "SegmentIdentificationSequence")[0].ReferencedSegmentNumber
            if segment not in names:
                raise FileError(path, f"a frame is of segment {segment}, which it lacks. Export it again.")
            yield Region(number - 1, names[segment], values > header.get("MaximumFractionalValue", 1) / 2)


def _sources(header: Dataset) -> Iterator[tuple[int, Dataset]]:
    """Yield each frame's index with the image that it was drawn on."""
    described, count = len(header.get("PerFrameFunctionalGroupsSequence", ())), frame_count(header)
    if described != count:
        raise UserError(f"it describes {described} of its {count} frames. Export or copy it again.")
    for index in range(count):
        for derivation in _group(header, index, "DerivationImageSequence"):
            for source in derivation.get("SourceImageSequence", ()):
                yield index, source


def _group(header: Dataset, index: int, name: str) -> Any:
    groups = (
        header.PerFrameFunctionalGroupsSequence[index],
        *header.get("SharedFunctionalGroupsSequence", ()),
    )
    return next((group[name].value for group in groups if name in group), ())
