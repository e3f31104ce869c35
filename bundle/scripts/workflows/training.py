"""The `training` workflow: split, train, score the test cases once, store and register."""

import logging
from pathlib import Path

import torch

from ..data.training_set import TrainingSet, describe_counts
from ..engine.trainer import MethodTrainer
from ..errors import UserError
from ..handlers.checkpoint import CHECKPOINT_NAME, resume
from ..hardware import reuse_freed_memory
from ..registry.lookup import DEFAULT_NAME, DEMO_NAME, find_model
from ..registry.parts import PREPROCESSING_REFERENCE, checked_parts
from ..registry.store import Store
from ..registry.tracker import Tracker
from .common import output_folder
from .config import Config, read_config
from .delivery import publish, write_results
from .request import Request
from .run_folder import Run, claim_run
from .settings import run_settings, shareable
from .warm_start import EarlierModel

logger = logging.getLogger(__name__)

_DEFAULT_RECIPE, _DEMO_RECIPE = "switch", "switch-unet"  # The demo must need no download.


def load(request: Request) -> Config:
    """Merge the recipe, the network or an earlier model, and for phantoms a small size, into the config."""
    is_demo = request.option("dataset_dir") is None
    recipe = request.option("recipe") or (_DEMO_RECIPE if is_demo else _DEFAULT_RECIPE)
    layers = [{"recipe": recipe}, request.layer("recipe", recipe)]
    if is_demo:
        layers.append(read_config(request.configs_dir / "phantoms.yaml"))
    network, init_model = request.option("network"), request.option("init_model")
    if network is not None and init_model is not None:
        raise UserError("--init_model brings its own network, so leave out --network.")
    if network is not None:
        layers.append(request.layer("network", network))
    if init_model is not None:
        layers.append(
            EarlierModel(find_model(init_model, Store.named(request.option("tracking_uri")))).layer()
        )
    config = request.config(*layers)
    # The name goes into the model and to MLflow, where a user's file name must not.
    is_packaged = (request.configs_dir / "recipes" / f"{Path(config['recipe']).name}.yaml").exists()
    config.put("recipe", Path(config["recipe"]).name if is_packaged else "custom")
    return config


def run(request: Request) -> Path:
    """Start, resume or only register the run that the request describes."""
    config = load(request)
    settings, store = run_settings(config), Store.named(config["tracking_uri"])
    output_dir = output_folder(config, config["recipe"])
    config["budget"]  # A contradictory budget stops the command before any file is read.
    phantoms, folder, split = config["phantoms"], config["folder"], config["split"]
    with claim_run(
        output_dir, is_default=config["output_dir"] is None, settings=settings, split=split
    ) as claimed:
        tracker = store and Tracker(
            store,
            key=claimed.key,
            model_name=config["model_name"] or (DEMO_NAME if folder.synthetic else DEFAULT_NAME),
            run_name=config["recipe"] + (" (synthetic)" if folder.synthetic else ""),
            settings={"recipe": config["recipe"], "synthetic": folder.synthetic, **shareable(settings)},
        )
        if claimed.finished:
            logger.info("The run in %s is finished, and nothing has changed.", claimed.folder)
        else:
            frozen = {"phantoms": phantoms, "folder": folder, "split": claimed.frozen_split(split)}
            for id, value in {**frozen, "output_dir": claimed.folder, "tracker": tracker}.items():
                config.put(id, value)
            _train(config, claimed)
        if tracker:
            publish(claimed, tracker)
        logger.info("Model: %s\nReport: %s", claimed.folder / "model", claimed.folder / "report.html")
        return claimed.folder


def build_trainer(config: Config) -> MethodTrainer:
    """Build the engine, with networks initialised from the seed."""
    reuse_freed_memory()
    torch.manual_seed(config["seed"])
    return config["train#trainer"]


def _train(config: Config, claimed: Run) -> None:
    parts = checked_parts(lambda id: config.literal(id, keep=[PREPROCESSING_REFERENCE]))
    dataset: TrainingSet = config["train#dataset"]
    kind = "Synthetic phantoms" if config["folder"].synthetic else "Images"
    logger.info("%s: %s.", kind, describe_counts(dataset.counts()))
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
