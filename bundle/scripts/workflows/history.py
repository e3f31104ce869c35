"""Finding the earlier runs on a folder, whose split a new one inherits."""

import logging
from pathlib import Path

from ..data.cases import Case
from ..data.split import remember_sides
from ..errors import UserError
from ..files import OUTPUT_MARKER, RUNS_DIR
from .run_folder import Run

logger = logging.getLogger(__name__)


def earlier_sides(dataset_dir: Path | None, output_dir: Path) -> dict[str, str]:
    """Gather the sides of all runs on this input that lie in `runs/` or beside the output folder."""
    cases: list[Case] = []
    places = {place.resolve() for place in (RUNS_DIR, output_dir.parent)}
    for marker in sorted(path for place in places for path in place.glob(f"*/{OUTPUT_MARKER}")):
        try:
            run = Run.read(marker.parent)
        except UserError as error:
            logger.warning("A run's split cannot be inherited. %s", error)
            continue
        # The models of a comparison are not delivered, so its folds leave every patient free to be tested.
        counts = run and (run.steps if run.has_model else not run.settings["folds"])
        if run and counts and run.settings["dataset_dir"] == str(dataset_dir):
            cases += run.cases
    return remember_sides(cases)
