"""Turning one file's predictions into its masks, measurements, review flags and DICOM results."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..errors import UserError
from ..files import digest
from ..formats.dicom import DicomScan
from ..formats.scan import Scan
from .ledger import Result
from .mask_store import PATH_ERRORS, MaskStore
from .measurements import Lesion, find_lesions
from .prediction import Prediction
from .review import Reviewer

if TYPE_CHECKING:
    from .dicom_results import DicomResults


@dataclass(frozen=True, kw_only=True)
class ResultWriter:
    """Writes one model's results into an output folder.

    Attributes:
        model: The model, as a `--model` value.
        model_key: Tells the model, with its transforms, from any other.
        classes: The name of each class, the background first.
        dicom: Whether a DICOM image also gives a SEG and an SR.
    """

    output_dir: Path
    model: str
    model_key: str
    classes: Sequence[str]
    reviewer: Reviewer
    dicom: bool = True

    def save(self, name: str, scan: Scan, predictions: Iterable[Prediction]) -> list[Result]:
        """Write a scan's results as its predictions come, and return a row for each frame."""
        documents = self._documents(scan)
        ahead, behind = tee(predictions)
        outcomes = MaskStore(self.output_dir).save(name, scan, (found.mask for found in ahead))
        results: list[Result] = []
        for found, result in zip(behind, outcomes, strict=True):
            lesions, flags = find_lesions(found.mask, scan.spacing_mm), self.reviewer.flags(found)
            if documents:
                documents.add(len(results), found.mask, lesions, flags)
            results.append(
                self._measured(result, scan, found, lesions, flags) if result.status == "ok" else result
            )
        if documents and len(results) == scan.count and (cause := self._write(name, documents)):
            message = (
                f"its mask is written, but no SEG or SR: {cause}. Export it again, or give --dicom false."
            )
            results = [replace(result, status="failed", message=message) for result in results]
        return results

    def discard(self, name: str, masks: Iterable[str], *, documents: bool) -> None:
        """Delete results that no longer answer to their input. Edited masks stay."""
        MaskStore(self.output_dir).discard(masks)
        for path in self._document_paths(name) if documents else ():
            if os.path.isfile(path):  # noqa: PTH113  Unlike `Path.is_file`, it takes a name that is too long.
                path.unlink()

    def _measured(
        self, result: Result, scan: Scan, found: Prediction, lesions: list[Lesion], flags: list[str]
    ) -> Result:
        area_px, spacing = int(np.count_nonzero(found.mask)), scan.spacing_mm(found.mask)
        return replace(
            result,
            model=self.model,
            area_px=area_px,
            area_mm2=round(area_px * spacing[0] * spacing[1], 4) if spacing else None,
            review=" ".join(flags),
            confidence=round(found.confidence, 4),
            lesions=[
                {"class": lesion.number, "class_name": self.classes[lesion.number], **lesion.measures}
                for lesion in lesions
            ],
        )

    def _documents(self, scan: Scan) -> "DicomResults | None":
        if not (self.dicom and isinstance(scan, DicomScan)):
            return None
        from .dicom_results import DicomResults, Source  # Importing highdicom takes most of a second.

        return DicomResults(
            Source(scan=scan, fingerprint=digest(scan.path), model_key=self.model_key), self.classes
        )

    def _document_paths(self, name: str) -> list[Path]:
        return [self.output_dir / f"dicom/{name}_{kind}.dcm" for kind in ("seg", "sr")]

    def _write(self, name: str, documents: "DicomResults") -> str | None:
        try:
            documents.write(self._document_paths(name))
        except UserError as error:
            return str(error)
        except OSError as error:
            if error.errno not in PATH_ERRORS:
                raise
            return error.strerror
        return None
