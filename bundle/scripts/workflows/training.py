"""The `training` workflow: check, split, train, score the test cases once, store and register."""

import logging
from functools import partial
from pathlib import Path

import torch

from ..data.training_set import TrainingSet, describe_counts
from ..engine.trainer import MethodTrainer
from ..errors import UserError
from ..handlers.checkpoint import CHECKPOINT_NAME, resume
from ..hardware import reuse_freed_memory
from ..registry.lookup import DEFAULT_NAME, DEMO_NAME
from ..registry.parts import PREPROCESSING_REFERENCE, checked_parts
from ..registry.store import Store
from ..registry.tracker import Tracker
from .config import Config
from .delivery import publish, write_results
from .history import earlier_sides
from .outputs import input_folder, output_folder
from .recipes import training_config
from .request import Request
from .run_folder import Run, claim_run
from .settings import run_settings, shareable

logger = logging.getLogger(__name__)


def run(request: Request) -> Path:
    """Start, resume or only register the run that the request describes."""
    config = training_config(request)
    settings, store = run_settings(config), _private_store(config)
    output_dir, is_default = output_folder(config, config["recipe"]), config["output_dir"] is None
    config["budget"]  # A contradictory budget stops the command before any file is read.
    for id, value in {id: config[id] for id in ("phantoms", "folder")}.items():
        config.put(id, value)  # Each `put` would build them anew.
    config.put("history", earlier_sides(input_folder(config), output_dir))
    check = partial(config.__getitem__, "split")
    with claim_run(output_dir, is_default=is_default, settings=settings, check=check) as claimed:
        tracker = store and _tracker(config, store, claimed)
        if claimed.finished:
            logger.info("The run in %s is finished, and nothing has changed.", claimed.folder)
        else:
            split = claimed.frozen_split(config["folder"].root) if claimed.cases else check()
            claimed.cases, claimed.rules = split.cases, split.rules
            for id, value in {"split": split, "output_dir": claimed.folder, "tracker": tracker}.items():
                config.put(id, value)
            _train(config, claimed)
        if tracker:
            publish(claimed, tracker)
        logger.info("Model: %s\nReport: %s", claimed.folder / "model", claimed.folder / "report.html")
        return claimed.folder


def _private_store(config: Config) -> Store | None:
    store, source = Store.named(config["tracking_uri"]), input_folder(config)
    if store and store.database and source and store.database.resolve().is_relative_to(source):
        raise UserError(
            f"The MLflow store {store.database} would lie inside the input folder, and record its name. "
            "Run the command from another folder, or give --tracking_uri."
        )
    return store


def _tracker(config: Config, store: Store, claimed: Run) -> Tracker:
    recipe, synthetic = config["recipe"], config["folder"].synthetic
    return Tracker(
        store,
        key=claimed.key,
        model_name=config["model_name"] or (DEMO_NAME if synthetic else DEFAULT_NAME),
        run_name=f"{recipe} (synthetic)" if synthetic else recipe,
        settings={"recipe": recipe, "synthetic": synthetic, **shareable(claimed.settings)},
    )


def build_trainer(config: Config) -> MethodTrainer:
    """Build the engine, with networks initialised from the seed."""
    reuse_freed_memory()
    torch.manual_seed(config["seed"])
    return config["train#trainer"]


def _train(config: Config, claimed: Run) -> None:
    parts = checked_parts(lambda id: config.literal(id, keep=[PREPROCESSING_REFERENCE]))
    dataset: TrainingSet = config["train#dataset"]
    kind = "Synthetic phantoms" if config["folder"].synthetic else "Images"
    logger.info(
        "%s: %s. Classes: %d, with the background.",
        kind,
        describe_counts(dataset.counts()),
        dataset.num_classes,
    )
    trainer = build_trainer(config)
    if config["initial_weights"] is not None and not (claimed.folder / CHECKPOINT_NAME).exists():
        for network in {trainer.method.network, *trainer.method.candidates().values()}:
            config["initial_weights"].load_into(network)
    claimed.steps = claimed.steps or config["budget"].count_steps(trainer)
    trainer.set_steps(claimed.steps)
    claimed.save()
    resume(trainer, claimed.folder)
    start = f"Resuming at step {trainer.state.iteration} of" if trainer.state.iteration else "Training for"
    logger.info(
        "%s %d steps: %s on %s, in %s.",
        start,
        claimed.steps,
        config["recipe"],
        config["device"],
        claimed.folder,
    )
    trainer.run()
    write_results(config, claimed, parts)
    claimed.finished = True
    claimed.save()
