"""The `training` workflow: check, split, train, score the test cases once, store and register."""

import logging
from pathlib import Path

from ..data.cases import Split
from ..data.folds import draw_folds
from ..data.groups import advise_on_test
from ..evaluation.scoring import ScoredCase
from .config import Config
from .fitting import fit, fit_part, score_test
from .opening import opened_run, split_of, tracker_of
from .publishing import private_store, publish
from .recipes import training_config
from .request import Request
from .run_folder import Run
from .settings import shareable

logger = logging.getLogger(__name__)


def run(request: Request) -> Path:
    """Start, resume or only register the run that the request describes."""
    config = training_config(request)
    recipe, store = config["recipe"], private_store(config)
    config["budget"]  # A contradictory budget stops the command before any file is read.
    with opened_run(config, recipe) as claimed:
        logged = {"recipe": recipe, **shareable(claimed.settings)}
        tracker = tracker_of(config, store, claimed, recipe, logged) if store else None
        if claimed.finished:
            logger.info("The run in %s is finished, and nothing has changed.", claimed.folder)
        else:
            split = split_of(config, claimed)
            if (
                not config["folds"]
                and not config["folder"].synthetic
                and (advice := advise_on_test(split.cases))
            ):
                logger.info(advice)
            out_of_fold = _cross_validate(config, claimed, split) if config["folds"] else []
            fit(config, claimed, split, tracker, out_of_fold)
        if tracker:
            publish(claimed, tracker)
        logger.info("Model: %s\nReport: %s", claimed.folder / "model", claimed.folder / "report.html")
        return claimed.folder


def _cross_validate(config: Config, claimed: Run, split: Split) -> list[ScoredCase]:
    """Train a model for each fold, all with the steps of the first, and score each on its own patients."""
    claimed.cases, claimed.rules, scored = split.cases, split.rules, []
    claimed.save()
    if held_out := len(split.with_role("val") + split.with_role("test")):
        logger.info("%d images are held out already, and are in no fold.", held_out)
    for number, fold in enumerate(draw_folds(split, config["folds"], config["seed"]), 1):
        logger.info("Fold %d of %d.", number, config["folds"])
        place = claimed.folder / "folds" / str(number)
        part = Run.read(place) or Run(folder=place, settings=claimed.settings, steps=claimed.steps)
        fit_part(config, part, fold)
        claimed.steps = part.steps
        claimed.save()
        scored += score_test(part, fold, config["device"])
    return scored
