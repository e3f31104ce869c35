"""The SEG, the SR and the overlay of one DICOM image."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from pydicom import Dataset

from ...errors import UserError, detail
from ..measurements import Lesion
from .overlay import build_overlay
from .seg import SegBuilder
from .source import Source
from .sr import ReportBuilder, Reported

Frame = tuple[int, np.ndarray, Sequence[Lesion]]
"""A frame's index, its mask and its lesions."""


def build_documents(
    source: Source,
    classes: Sequence[str],
    frames: Iterable[Frame],
    findings: Sequence[Reported],
    *,
    flags: Mapping[str, str],
    best_frame: int,
) -> list[Dataset]:
    """Return the SEG, the SR and, if the pixels are at hand, the overlay of the best frame.

    `flags` gives the meaning of each review flag that any frame raises.

    Raises:
        UserError: The source's header allows no valid ones.
    """
    if source.missing:
        raise UserError(f"the scan has no {source.missing[0]}")
    try:
        seg, overlay = SegBuilder(source, classes), None
        for index, mask, lesions in frames:
            seg.add(index, mask)
            if index == best_frame:
                overlay = build_overlay(source, classes, index, lesions, flags)
        report = ReportBuilder(source, classes, flags).build(findings)
        documents = [seg.build(), report, *([overlay] if overlay else [])]
    except (ValueError, TypeError, AttributeError, LookupError, OverflowError) as error:
        raise UserError(f"the scan's header breaks DICOM's rules{detail(error)}") from error
    for document in documents:
        source.complete(document)
    return documents
