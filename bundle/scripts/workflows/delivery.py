"""What follows the last step: the model, the test scores, the report and the registration."""

import json
import logging
from collections.abc import Mapping
from typing import Any

from ... import __version__
from ..data.cases import ROLES
from ..data.groups import describe_identity
from ..data.training_set import TrainingSet, describe_counts
from ..engine.trainer import MethodTrainer
from ..errors import UserError
from ..evaluation.metrics import METRICS
from ..evaluation.summary import headline, score_samples, summarize
from ..files import write_json
from ..handlers.validation import BestWeightsHandler
from ..registry.model_folder import METADATA, StoredModel
from ..registry.store import StoreError
from ..registry.tracker import Tracker
from ..reports.pages import write_scores_page
from .config import Config
from .run_folder import Run
from .warm_start import EarlierModel

logger = logging.getLogger(__name__)


def write_results(config: Config, run: Run, parts: Mapping[str, Any]) -> None:
    """Score the chosen weights on the test cases, and write everything that the run folder promises."""
    trainer: MethodTrainer = config["train#trainer"]
    dataset: TrainingSet = config["train#dataset"]
    best = next((handler.best for handler in trainer.handlers if isinstance(handler, BestWeightsHandler)), {})
    candidates = trainer.method.candidates()
    network = candidates[best.get("network", next(iter(candidates)))]
    if best:
        network.load_state_dict(best["weights"])
    predictor = config["predictor"].with_network(network)
    scored = score_samples(predictor, dataset.test)
    summary = summarize(scored)
    provenance = _provenance(config, run, best) | {"test": summary}
    seconds = trainer.curves.median_after("seconds_per_step", trainer.plan.spans[-1].steps.start)
    write_json(
        run.folder / "metrics.json",
        summary | {"seconds_per_step": seconds, "synthetic": provenance["synthetic"]},
    )
    write_json(run.folder / "curves.json", trainer.curves.series)
    write_scores_page(
        run.folder,
        folder=config["folder"],
        split=config["split"],
        facts=_facts(provenance) | {"Patients": describe_identity(run.cases)},
        summaries={"Test": summary},
        scored=scored,
        predictor=predictor,
    )
    StoredModel.describe(
        network.state_dict(),
        parts=parts,
        input_shape=dataset.shape,
        num_classes=config["num_classes"],
        legend=run.rules.legend,
        provenance=provenance,
    ).write(run.folder / "model")
    logger.info("Test%s: %s", " (synthetic)" if provenance["synthetic"] else "", headline(summary))


def publish(run: Run, tracker: Tracker) -> None:
    """Bring a finished run's record in MLflow up to date, and register its model once."""
    curves, metrics = (
        json.loads((run.folder / name).read_bytes()) for name in ("curves.json", "metrics.json")
    )
    scores = {f"test_{name}": metrics[name]["mean"] for name in METRICS}
    scores |= {f"test_{name}": metrics[name] for name in ("cases", "misses", "false_alarm_rate")}
    try:
        tracker.log_curves(
            curves | {name: [(run.steps, value)] for name, value in scores.items() if value is not None}
        )
        tracker.log_settings(_resolved_settings(run))
        address = tracker.register(run.folder / "model")
        tracker.end("FINISHED")
    except StoreError as error:
        raise UserError(
            f"The model is trained and safe in {run.folder / 'model'}, but not registered. {error} "
            "While the data stay the same, the same command registers it without training again."
        ) from error
    logger.info("Registered as %s in %s", address, tracker.store)


def _resolved_settings(run: Run) -> dict[str, object]:
    metadata = json.loads((run.folder / "model" / METADATA).read_bytes())
    provenance = metadata["provenance"]
    counts = {f"images.{part}": count for part, count in provenance["counts"].items()}
    return (
        {name: provenance[name] for name in ("steps", "amp", "init_run_key")}
        | counts
        | {"num_classes": len(metadata["classes"])}
    )


def _provenance(config: Config, run: Run, best: Mapping[str, Any]) -> dict[str, Any]:
    seen = {(case.fingerprint, case.role) for case in run.cases}
    seen |= {*run.replaced.items(), *(config["model_roles"] or {}).items()}
    start = config["initial_weights"]
    return {
        "sonoswitch_version": __version__,
        "run_key": run.key,
        "recipe": config["recipe"],
        "synthetic": config["folder"].synthetic,
        "init_run_key": str(start) if isinstance(start, EarlierModel) else None,
        "amp": config["amp"],
        "seed": config["seed"],
        "steps": run.steps,
        "counts": config["train#dataset"].counts(),
        "selected_step": best.get("step", run.steps),
        "val_dice": best.get("dice"),
        "fingerprints": {role: sorted(image for image, its in seen if its == role) for role in ROLES},
    }


def _facts(provenance: Mapping[str, Any]) -> dict[str, str]:
    dice = provenance["val_dice"]
    validation = "not validated" if dice is None else f"with validation Dice {dice:.3f}"
    return {
        "Recipe": f"{provenance['recipe']}, {provenance['steps']} steps",
        "Images": describe_counts(provenance["counts"]),
        "Weights": f"Those of step {provenance['selected_step']}, {validation}",
    }
