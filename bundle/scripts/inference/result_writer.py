"""Turning one file's predictions into its masks, measurements, review flags and DICOM results."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..errors import UserError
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
        documents, store, results = self._documents(scan), MaskStore(self.output_dir), []
        # A volume's slices share one mask file, which is read once.
        read_edited = lru_cache(1)(partial(store.read_edited, scan=scan, count=len(self.classes)))
        ahead, behind = tee(predictions)
        for found, result in zip(behind, store.save(name, scan, (f.mask for f in ahead)), strict=True):
            if result.status == "ok":
                result = self._fresh(result, scan, found, documents)
            elif result.status == "skipped" and (masks := read_edited(result.mask)) is not None:
                mask = masks[(result.frame or 0) % len(masks)]
                result = self._measured(result, scan, mask, find_lesions(mask, scan.spacing_mm))
            results.append(result)
        is_whole = [result.status for result in results] == ["ok"] * scan.count
        if documents and is_whole and (cause := self._write(name, documents)):
            message = (
                f"its mask is written, but no SEG or SR: {cause}. Export it again, or give --dicom false."
            )
            results = [replace(result, status="failed", message=message) for result in results]
        return results

    def discard(self, name: str, masks: Iterable[str], *, documents: bool) -> None:
        """Delete results that no longer answer to their input. Edited masks stay."""
        MaskStore(self.output_dir).discard(masks)
        for path in self._document_paths(name) if documents else ():
            with suppress(OSError):
                path.unlink()

    def _fresh(
        self, result: Result, scan: Scan, found: Prediction, documents: "DicomResults | None"
    ) -> Result:
        lesions, flags = find_lesions(found.mask, scan.spacing_mm), self.reviewer.flags(found)
        if documents:
            documents.add(result.frame or 0, found.mask, lesions, flags)
        result = replace(
            result, model=self.model, review=" ".join(flags), confidence=round(found.confidence, 4)
        )
        return self._measured(result, scan, found.mask, lesions)

    def _measured(self, result: Result, scan: Scan, mask: np.ndarray, lesions: list[Lesion]) -> Result:
        area_px, spacing = int(np.count_nonzero(mask)), scan.spacing_mm(mask)
        return replace(
            result,
            area_px=area_px,
            area_mm2=round(area_px * spacing[0] * spacing[1], 4) if spacing else None,
            lesions=[
                {"class": lesion.number, "class_name": self.classes[lesion.number], **lesion.measures}
                for lesion in lesions
            ],
        )

    def _documents(self, scan: Scan) -> "DicomResults | None":
        if not (self.dicom and isinstance(scan, DicomScan)):
            return None
        from .dicom_results import DicomResults, Source  # Importing highdicom takes most of a second.

        return DicomResults(Source(scan=scan, model_key=self.model_key), self.classes)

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
