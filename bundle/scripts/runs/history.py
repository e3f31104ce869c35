"""Finding the earlier runs on a folder, whose split a new one inherits."""

import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..dataset.split import remember_splits
from ..errors import UserError
from ..files import OUTPUT_MARKER, RUNS_DIR
from ..dataset.check import DatasetOptions
from .record import Run

logger = logging.getLogger(__name__)


def with_history(options: DatasetOptions, output_dir: Path) -> DatasetOptions:
    """Add the splits of the earlier runs on the same input, and their way to tell a patient."""
    runs = list(_earlier_runs(options.dataset_dir and Path(options.dataset_dir).resolve(), output_dir))
    patterns = [pattern for run in runs if (pattern := run.identity.settings.get("patient_pattern"))]
    if patterns and options.patient_pattern is None:
        logger.info("An earlier run on this folder had --patient_pattern %s, which still holds.", patterns[-1])
        options = replace(options, patient_pattern=patterns[-1])
    return replace(options, history=remember_splits(case for run in runs for case in run.cases))


def _earlier_runs(dataset_dir: Path | None, output_dir: Path) -> Iterator[Run]:
    """Yield the runs on this input that lie in `runs/` or beside the output folder, the newest last."""
    places = {place.resolve() for place in (RUNS_DIR, output_dir.parent)}
    markers = sorted(path for place in places for path in place.glob(f"*/{OUTPUT_MARKER}"))
    for marker in sorted(markers, key=os.path.getmtime):
        try:
            run = Run.read(marker.parent)
        except UserError as error:
            logger.warning("A run's split cannot be inherited. %s", error)
            continue
        # The models of a comparison are not delivered, so its folds leave every patient free to be tested.
        counts = run and (run.steps if run.has_model else not run.identity.settings["folds"])
        if run and counts and run.identity.settings["dataset_dir"] == str(dataset_dir):
            yield run
