"""The `training` workflow: check, split, train, score the test cases once, store and register."""

import logging
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from ..config.parser import Config
from ..config.recipes import training_config
from ..config.request import Request
from ..config.training import Training, init_model_of
from ..dataset.cases import Split
from ..dataset.check import DatasetOptions
from ..dataset.folds import draw_folds
from ..dataset.groups import advise_on_test
from ..evaluation.scoring import ScoredCase
from ..output_folder import OutputOptions
from ..registry.lookup import RegistryOptions
from ..runs.fitting import fit, fit_part, score_test
from ..runs.folder import claim_run
from ..runs.history import with_history
from ..runs.identity import identify_training
from ..runs.record import Run
from ..runs.tracking import private_store, publish, tracker_of

logger = logging.getLogger(__name__)


def run(request: Request) -> Path:
    """Start, resume or only register the run that the request describes."""
    config_of = cache(partial(training_config, request))
    config = config_of(None)
    output, registry = config.read(OutputOptions), config.read(RegistryOptions)
    store, folds = private_store(registry, output.source), config["budget"].folds
    dataset = with_history(config["dataset_options"], output.folder(config["recipe"]))
    if earlier := init_model_of(config):
        dataset = replace(dataset, model_roles=earlier.roles, model_legend=earlier.legend)
    identify = cache(lambda version: identify_training(request, config_of(version)))
    with claim_run(output, identify, dataset) as (claimed, split):
        if (version := claimed.identity.recipe_version) != config["recipe_version"]:
            logger.info(
                "The run keeps version %d of its recipe. For the newest, give another --output_dir.", version
            )
            config = config_of(version)
        tracker = tracker_of(claimed, store, registry.model_name, synthetic=dataset.folder.synthetic)
        if claimed.finished:
            logger.info("The run in %s is finished, and nothing has changed.", claimed.folder)
        else:
            if not folds and not dataset.folder.synthetic and (advice := advise_on_test(split.cases)):
                logger.info(advice)
            out_of_fold = _cross_validate(config, claimed, split, dataset, folds) if folds else []
            fit(Training.of(config, split, claimed.folder, tracker), claimed, dataset.folder, out_of_fold)
        if tracker:
            publish(claimed, tracker)
        logger.info("Model: %s\nReport: %s", claimed.folder / "model", claimed.folder / "report.html")
        return claimed.folder


def _cross_validate(
    config: Config, claimed: Run, split: Split, dataset: DatasetOptions, folds: int
) -> list[ScoredCase]:
    """Train a model for each fold, all with the steps of the first, and score each on its own patients."""
    claimed.cases, claimed.rules, scored = split.cases, split.rules, []
    claimed.save()
    if held_out := len(split.with_role("val") + split.with_role("test")):
        logger.info("%d images are held out already, and are in no fold.", held_out)
    for number, fold in enumerate(draw_folds(split, folds, dataset.seed), 1):
        logger.info("Fold %d of %d.", number, folds)
        place = claimed.folder / "folds" / str(number)
        part = Run.read(place) or Run(folder=place, identity=claimed.identity, steps=claimed.steps)
        fit_part(config, part, fold, dataset.folder)
        claimed.steps = part.steps
        claimed.save()
        scored += score_test(part, fold, config["device"])
    return scored
