"""What follows the last step: the model, its scores and the report."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from torch import nn

from ... import __version__
from ..config.training import Training
from ..dataset.cases import ROLES
from ..dataset.folder import Folder
from ..dataset.groups import describe_identity
from ..dataset.legend import class_names
from ..dataset.traces import leave_traces
from ..evaluation.scoring import ScoredCase, score_samples
from ..evaluation.summary import headline, summarize, summarize_in_full
from ..files import write_json
from ..model.stored import StoredModel
from ..reports.model_card import model_card
from ..reports.scores_page import write_scores_page
from ..training.handlers.validation import BestWeightsHandler
from ..training.outline_statistics import describe_sources, has_empty_outline
from ..training.reviewer import fit_reviewer
from ..training.trainer import MethodTrainer
from ..training.training_set import describe_counts
from .record import Run

logger = logging.getLogger(__name__)


def write_results(
    training: Training, run: Run, folder: Folder, out_of_fold: Sequence[ScoredCase] = ()
) -> None:
    """Score the chosen weights on the test cases, and write everything that the run folder promises."""
    trainer, dataset = training.trainer, training.dataset
    chosen, network, best = _choose(trainer)
    predictor = replace(training.predictor, network=network)
    predictor = replace(predictor, reviewer=fit_reviewer(predictor, dataset))
    tested = score_samples(predictor, dataset.test)
    scored, scored_by = (out_of_fold, "cross-validation") if out_of_fold else (tested, "test")
    summary = summarize_in_full(scored, class_names(run.rules.legend, training.num_classes))
    others = {"test": summarize(tested)} if out_of_fold and tested else {}
    shared = {"test": summarize(scored), "scored_by": scored_by, "test_key": _key(scored)}
    provenance = _provenance(training, run, best) | shared | {"synthetic": folder.synthetic}
    seconds = trainer.curves.median_after("seconds_per_step", trainer.plan.spans[-1].steps.start)
    extras = {"scored_by": scored_by, "seconds_per_step": seconds, "synthetic": provenance["synthetic"]}
    write_json(run.folder / "metrics.json", summary | others | extras)
    write_json(run.folder / "curves.json", trainer.curves.series)
    write_scores_page(
        run.folder,
        folder=folder,
        split=training.split,
        facts=_facts(provenance, run.identity.settings["folds"]) | {"Patients": describe_identity(run.cases)},
        scored=scored,
        summaries={title.capitalize(): item for title, item in ({scored_by: summary} | others).items()},
        curves=trainer.curves.series,
    )
    model = StoredModel.describe(
        network.state_dict(),
        parts=training.parts[chosen],
        input_shape=dataset.shape,
        num_classes=training.num_classes,
        legend=run.rules.legend,
        review=asdict(predictor.reviewer),
        provenance=provenance,
    )
    model.write(run.folder / "model", card=model_card(model.metadata))
    synthetic = " (synthetic)" if provenance["synthetic"] else ""
    logger.info("%s%s: %s", scored_by.capitalize(), synthetic, headline(summary))


def _choose(trainer: MethodTrainer) -> tuple[str, nn.Module, Mapping[str, Any]]:
    """Return the name of the network that validation chose, that network with its best weights, and why."""
    best = next((handler.best for handler in trainer.handlers if isinstance(handler, BestWeightsHandler)), {})
    candidates = trainer.method.candidates()
    network = candidates[name := best.get("network", next(iter(candidates)))]
    if best:
        network.load_state_dict(best["weights"])
    return name, network, best


def _key(scored: Sequence[ScoredCase]) -> str:
    """Tell one set of images and outlines from any other."""
    cases = sorted(f"{item.case.fingerprint} {item.frames} {item.truth_key}" for item in scored)
    return hashlib.sha256("".join(cases).encode()).hexdigest()[:16] if cases else ""


def _provenance(training: Training, run: Run, best: Mapping[str, Any]) -> dict[str, Any]:
    seen = {(digest, case.role) for case in run.cases for digest in case.digests}
    earlier = training.init_model
    seen |= {*run.replaced.items(), *(earlier.roles if earlier else {}).items()}
    return {
        "sonoswitch_version": __version__,
        "run_key": run.key,
        "recipe": run.identity.recipe,
        "recipe_version": run.identity.recipe_version,
        "init_run_key": earlier and earlier.provenance["run_key"],
        "amp": training.trainer.bfloat16,
        "seed": training.trainer.seed,
        "steps": run.steps,
        "counts": training.dataset.counts(),
        "has_normals": has_empty_outline(training.dataset.labels),
        "has_screen": getattr(training.predictor.network, "screen", None) is not None,
        **describe_sources(training.split),
        "selected_step": best.get("step", run.steps),
        "val_dice": best.get("dice"),
        "fingerprints": {role: sorted(image for image, its in seen if its == role) for role in ROLES},
        "traces": [leave_traces(run.cases), *(earlier.provenance.get("traces", ()) if earlier else ())],
    }


def _facts(provenance: Mapping[str, Any], folds: int | None) -> dict[str, str]:
    dice = provenance["val_dice"]
    validation = "not validated" if dice is None else f"with validation Dice {dice:.3f}"
    facts = {
        "Recipe": f"{provenance['recipe']}, {provenance['steps']} steps, seed {provenance['seed']}",
        "Images": describe_counts(provenance["counts"]),
        "Weights": f"Those of step {provenance['selected_step']}, {validation}",
        "Run": provenance["run_key"],
    }
    if provenance["scored_by"] != "test":
        facts["Scores"] = (
            f"From {folds} more models, each trained alike but without the patients that it scored"
        )
    return facts
