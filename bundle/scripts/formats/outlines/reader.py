"""Reading an outline file of any kind."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ...errors import FileError, reading
from ..kinds import Kind, kind_of
from ..scan import Scan
from .annotations import annotation_regions, is_drawn
from .contours import contour_insides
from .pictures import picture_regions
from .region import MAX_CLASS, WHITE, OutlineRef, Region, numbered_frame
from .segmentation import segmentation_regions
from .volumes import volume_regions


def read_regions(
    root: Path,
    outline: OutlineRef,
    scan: Scan,
    *,
    contours: str | None = None,
    legend: Mapping[str, int] | None = None,
) -> list[Region]:
    """Return what a file marks on a scan, or raise `FileError`.

    A region is empty only if other shapes were drawn over all of it. `contours` is `fill` or `keep`; without
    it, an unfilled line is refused. So is a mask's grey that the `legend` does not name.
    """
    with reading(path := root / outline.file):
        if is_drawn(path):
            return list(annotation_regions(path, scan, outline))
        match kind_of(path):
            case Kind.PICTURE:
                drawn = list(picture_regions(path, scan, numbered_frame(path, outline.frame, scan)))
                regions = iter(_with_contours(path, drawn, contours))
            case Kind.VOLUME:
                regions = volume_regions(path, scan)
            case Kind.SEGMENTATION:
                regions = segmentation_regions(path, scan)
            case kind:
                raise FileError(path, f"it is {kind.value}, not an outline. Save it as PNG or DICOM SEG.")
        found = [region for region in regions if region.mask.any()]
        _check_greys(path, list(dict.fromkeys(region.label for region in found)), legend or {})
        return found


def _check_greys(path: Path, labels: list[str], legend: Mapping[str, int]) -> None:
    """Where greys are classes, white must be named as they are."""

    def is_grey(label: str) -> bool:
        return label.isdecimal() and int(label) > MAX_CLASS and int(label) != WHITE

    white = [str(WHITE)] * any(is_grey(label) and number > 0 for label, number in legend.items())
    if any(label not in legend and (is_grey(label) or label in white) for label in labels):
        example = ",".join(f"{name}={label}" for name, label in zip("abcde", labels, strict=False))
        cause = f"the mask's grey levels ({', '.join(labels[:5])}) name no class"
        raise FileError(path, f"{cause}. Save it in black and white, or name each: --classes '{example}'.")


def _with_contours(path: Path, regions: list[Region], contours: str | None) -> list[Region]:
    if contours == "keep" or not regions:
        return regions
    # A thin ring that another class fills is a wall, not a line.
    insides = contour_insides(np.any([region.mask for region in regions], axis=0))
    if insides is None:
        return regions
    if contours != "fill":
        raise FileError(
            path,
            "it holds a contour line that was never filled. Give --contours fill, "
            "or --contours keep if the thin ring is the structure.",
        )
    filled = [contour_insides(region.mask) for region in regions]
    return [r if f is None else r._replace(mask=r.mask | f) for r, f in zip(regions, filled, strict=True)]
