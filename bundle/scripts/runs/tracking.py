"""A run's record in MLflow, and its model in the registry."""

import json
import logging
from pathlib import Path

from ..errors import UserError
from ..evaluation.metrics import METRICS
from ..model.stored import METADATA, read_metadata
from ..registry.lookup import DEFAULT_NAME, DEMO_NAME, RegistryOptions
from ..registry.store import Store, StoreError
from ..registry.tracker import Tracker
from .record import Run

logger = logging.getLogger(__name__)


def private_store(registry: RegistryOptions, source: Path | None) -> Store | None:
    """Return the store of `--tracking_uri`, unless it would record the input folder's name."""
    store = registry.store
    if store and store.database and source and store.database.resolve().is_relative_to(source):
        raise UserError(
            f"The MLflow store {store.database} would lie inside the input folder, and record its name. "
            "Run the command from another folder, or give --tracking_uri."
        )
    return store


def tracker_of(run: Run, store: Store | None, model_name: str | None, *, synthetic: bool) -> Tracker | None:
    """Return a run's record. That of phantoms says so, and is kept apart from real models."""
    if store is None:
        return None
    return Tracker(
        store,
        key=run.key,
        model_name=model_name or (DEMO_NAME if synthetic else DEFAULT_NAME),
        run_name=run.identity.recipe + " (synthetic)" * synthetic,
        settings={"synthetic": synthetic, **(run.identity.shareable() if run.has_model else {})},
    )


def log_results(run: Run, tracker: Tracker) -> None:
    """Send the curves, the scores and the settings that were not known at the start."""
    curves, metrics = (
        json.loads((run.folder / name).read_bytes()) for name in ("curves.json", "metrics.json")
    )
    scores = {
        f"test_{name}": metrics[name]["mean"]
        for name in (*METRICS, "false_alarms", "missed", "withheld")
        if name in metrics
    }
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
