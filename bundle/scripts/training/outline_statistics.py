"""What the outlines say about the masks to expect."""

import logging
from collections.abc import Iterable

import numpy as np
import torch

from ..dataset.cases import Split
from ..dataset.outlined import read_outlined
from ..formats.kinds import Kind, kind_of, open_scan
from ..formats.scan_area import find_scan_area
from ..ops.regions import keep_largest_regions

logger = logging.getLogger(__name__)

_STRAY_SHARE = 0.05
_COMMON_SHARE = 0.1
_CUT_SHARE = 0.01


def one_region_is_the_rule(labels: Iterable[torch.Tensor]) -> bool:
    """Say whether nine in ten (H, W) outlines have one region per class, specks aside."""
    areas = [
        (
            (label > 0).count_nonzero(),
            keep_largest_regions(label[None], 1 + max(1, int(label.max()))).count_nonzero(),
        )
        for label in labels
    ]
    several = [bool(kept < (1 - _STRAY_SHARE) * whole) for whole, kept in areas if whole]
    return sum(several) < _COMMON_SHARE * len(several)


def has_empty_outline(labels: Iterable[torch.Tensor]) -> bool:
    """Say whether any outline marks its image as free of lesions. One with ignored pixels does not."""
    return not all(label.any() for label in labels)


def crop_spares_outlines(split: Split) -> bool:
    """Say whether every training outline lies inside its frame's scan area, slips of the pen aside."""
    for case in split.with_role("train"):
        for _, frame, truth in read_outlined(split, case):
            if np.sum(truth[find_scan_area(frame)] > 0) < (1 - _CUT_SHARE) * np.sum(truth > 0):
                logger.info("The scan-area crop would cut the outline of %s, so it is off.", case.name)
                return False
    return True


def describe_sources(split: Split) -> dict[str, list[str]]:
    """Name the body parts and the scanners that DICOM headers give for the outlined training cases."""
    paths = (split.root / case.name for case in split.with_role("train"))
    scans = [open_scan(path) for path in paths if path.exists() and kind_of(path) is Kind.DICOM]
    parts = {scan.attributes.get("BodyPartExamined", "").lower() for scan in scans}
    return {"body_parts": sorted(parts - {""}), "scanners": sorted({scan.scanner for scan in scans} - {""})}
