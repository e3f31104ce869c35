"""Writing the SEG and the SR of one DICOM image."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pydicom

from ..errors import UserError, root_cause
from ..files import atomic_write
from .dicom_seg import SegBuilder
from .dicom_source import Source
from .dicom_sr import ReportBuilder
from .measurements import Lesion


class DicomResults:
    """Collects the frames of one image. The arguments are those of `SegBuilder`."""

    def __init__(self, source: Source, classes: Sequence[str]) -> None:
        self._source = source
        self._seg, self._report = SegBuilder(source, classes), ReportBuilder(source, classes)

    def add(self, frame: int, mask: np.ndarray, lesions: Sequence[Lesion], flags: Sequence[str]) -> None:
        """Take one frame's results."""
        self._seg.add(frame, mask)
        self._report.add(frame, lesions, flags)

    def write(self, paths: Sequence[Path]) -> None:
        """Write the SEG and the SR, or raise `UserError` if the source's header allows no valid ones."""
        if self._source.missing:
            raise UserError(f"it has no {self._source.missing[0]}")
        with warnings.catch_warnings(action="ignore"):  # They are about the source's own values.
            try:
                documents = self._seg.build(), self._report.build()
            except (ValueError, TypeError, AttributeError, LookupError, OverflowError) as error:
                raise UserError(root_cause(error)) from error
            for path, document in zip(paths, documents, strict=True):
                self._source.restore_class(document)
                with atomic_write(path) as stream:
                    pydicom.dcmwrite(stream, document, enforce_file_format=True)
