"""Finding the earlier runs, whose split a new one on the same images inherits."""

import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..dataset.check import DatasetOptions
from ..dataset.earlier import EarlierRun
from ..errors import UserError
from ..files import OUTPUT_MARKER, RUNS_DIR
from .record import Run

logger = logging.getLogger(__name__)


def with_history(options: DatasetOptions, output_dir: Path) -> DatasetOptions:
    """Add the earlier runs, for their splits and their way to tell a patient."""
    source = str(options.dataset_dir and Path(options.dataset_dir).resolve())
    history = [
        EarlierRun(
            cases=run.cases,
            patient_pattern=run.identity.settings.get("patient_pattern"),
            has_same_paths=run.identity.settings["dataset_dir"] == source,
        )
        for run in _earlier_runs(output_dir)
    ]
    return replace(options, history=history)


def _earlier_runs(output_dir: Path) -> Iterator[Run]:
    """Yield the runs that lie in `runs/` or beside the output folder, the newest last."""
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
        if run and counts:
            yield run
