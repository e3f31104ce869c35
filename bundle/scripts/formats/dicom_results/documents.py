"""The SEG and the SR of one DICOM image."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from pydicom import Dataset

from ...errors import UserError, detail
from ..measurements import Lesion
from .seg import SegBuilder
from .source import Source
from .sr import ReportBuilder

Frame = tuple[int, np.ndarray, Sequence[Lesion], Mapping[str, str]]
"""A frame's index, its mask, its lesions, and the meaning of each of its review flags."""


def build_documents(source: Source, classes: Sequence[str], frames: Iterable[Frame]) -> list[Dataset]:
    """Return the SEG and the SR, or raise `UserError` if the source's header allows no valid ones."""
    if source.missing:
        raise UserError(f"the scan has no {source.missing[0]}")
    seg, report = SegBuilder(source, classes), ReportBuilder(source, classes)
    for index, mask, lesions, flags in frames:
        seg.add(index, mask)
        report.add(index, lesions, flags)
    try:
        documents = [seg.build(), report.build()]
    except (ValueError, TypeError, AttributeError, LookupError, OverflowError) as error:
        raise UserError(f"the scan's header breaks DICOM's rules{detail(error)}") from error
    for document in documents:
        source.complete(document)
    return documents
