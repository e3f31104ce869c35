"""The `training` workflow: check, split, train, score the test cases once, store and register."""

import logging
from functools import partial
from pathlib import Path

from ..data.cases import Split
from ..data.folds import draw_folds
from ..evaluation.scoring import ScoredCase
from ..registry.lookup import DEFAULT_NAME, DEMO_NAME
from ..registry.store import Store
from ..registry.tracker import Tracker
from .config import Config
from .fitting import fit, fit_part, score_test
from .history import earlier_sides
from .outputs import input_folder, output_folder
from .publishing import private_store, publish
from .recipes import training_config
from .request import Request
from .run_folder import Run, claim_run
from .settings import run_settings, shareable

logger = logging.getLogger(__name__)


def run(request: Request) -> Path:
    """Start, resume or only register the run that the request describes."""
    config = training_config(request)
    settings, store = run_settings(config), private_store(config)
    output_dir, is_default = output_folder(config, config["recipe"]), config["output_dir"] is None
    config["budget"]  # A contradictory budget stops the command before any file is read.
    config.pin("phantoms", "folder")
    config.put("history", earlier_sides(input_folder(config), output_dir))
    check = partial(config.__getitem__, "split")
    with claim_run(output_dir, is_default=is_default, settings=settings, check=check) as claimed:
        tracker = _tracker(config, store, claimed) if store else None
        if claimed.finished:
            logger.info("The run in %s is finished, and nothing has changed.", claimed.folder)
        else:
            split = claimed.frozen_split(config["folder"].root) if claimed.cases else check()
            out_of_fold = _cross_validate(config, claimed, split) if config["folds"] else []
            fit(config, claimed, split, tracker, out_of_fold)
        if tracker:
            publish(claimed, tracker)
        logger.info("Model: %s\nReport: %s", claimed.folder / "model", claimed.folder / "report.html")
        return claimed.folder


def _tracker(config: Config, store: Store, claimed: Run) -> Tracker:
    recipe, synthetic = config["recipe"], config["folder"].synthetic
    return Tracker(
        store,
        key=claimed.key,
        model_name=config["model_name"] or (DEMO_NAME if synthetic else DEFAULT_NAME),
        run_name=f"{recipe} (synthetic)" if synthetic else recipe,
        settings={"recipe": recipe, "synthetic": synthetic, **shareable(claimed.settings)},
    )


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
