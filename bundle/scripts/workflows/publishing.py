"""Bringing a finished run's record in MLflow up to date."""

import json
import logging

from ..errors import UserError
from ..evaluation.metrics import METRICS
from ..registry.model_folder import METADATA, read_metadata
from ..registry.store import Store, StoreError
from ..registry.tracker import Tracker
from .config import Config
from .outputs import input_folder
from .run_folder import Run

logger = logging.getLogger(__name__)


def private_store(config: Config) -> Store | None:
    """Return the store of `--tracking_uri`, unless it would record the input folder's name."""
    store, source = Store.named(config["tracking_uri"]), input_folder(config)
    if store and store.database and source and store.database.resolve().is_relative_to(source):
        raise UserError(
            f"The MLflow store {store.database} would lie inside the input folder, and record its name. "
            "Run the command from another folder, or give --tracking_uri."
        )
    return store


def log_results(run: Run, tracker: Tracker) -> None:
    """Send the curves, the scores and the settings that were not known at the start."""
    curves, metrics = (
        json.loads((run.folder / name).read_bytes()) for name in ("curves.json", "metrics.json")
    )
    scores = {f"test_{name}": metrics[name]["mean"] for name in METRICS}
    scores |= {f"test_{name}": metrics[name] for name in ("cases", "misses", "false_alarm_rate")}
    tracker.log_curves(
        curves | {name: [(run.steps, value)] for name, value in scores.items() if value is not None}
    )
    metadata = read_metadata(run.folder / "model" / METADATA)
    provenance = metadata["provenance"]
    tracker.log_settings(
        {name: provenance[name] for name in ("steps", "amp", "init_run_key", "scored_by")}
        | {f"images.{part}": count for part, count in provenance["counts"].items()}
        | {"num_classes": len(metadata["classes"])}
    )


def publish(run: Run, tracker: Tracker) -> None:
    """Log a run's results, and register its model once."""
    try:
        log_results(run, tracker)
        address = tracker.register(run.folder / "model")
        tracker.end("FINISHED")
    except StoreError as error:
        raise UserError(
            f"The model is trained and safe in {run.folder / 'model'}, but not registered. {error} "
            "While the data stay the same, the same command registers it without training again."
        ) from error
    logger.info("Registered as %s in %s", address, tracker.store)
