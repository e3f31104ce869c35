"""Taking one run from its first step, or its checkpoint, to its results."""

import logging
from collections.abc import Sequence
from pathlib import Path

import monai
import torch

from .. import ranks
from ..data.cache import key_of
from ..data.cases import Split
from ..data.training_set import TrainingSet, describe_counts
from ..engine import checkpoints
from ..engine.trainer import MethodTrainer
from ..evaluation.scoring import ScoredCase, score_cases
from ..hardware import reuse_freed_memory
from ..registry.model_folder import StoredModel
from ..registry.tracker import Tracker
from .candidates import load_initial_weights, stored_parts
from .config import Config
from .delivery import write_results
from .run_folder import Run

logger = logging.getLogger(__name__)


def build_trainer(config: Config) -> MethodTrainer:
    """Build the engine, with networks initialised from the seed."""
    reuse_freed_memory()
    torch.manual_seed(config["seed"])
    return config["train#trainer"]


def fit(
    config: Config, run: Run, split: Split, tracker: Tracker | None, out_of_fold: Sequence[ScoredCase] = ()
) -> None:
    """Train on a split and write the run's results. `out_of_fold` scores, if any, make the headline."""
    run.cases, run.rules, config = split.cases, split.rules, config.copy()
    for id, value in {"split": split, "output_dir": run.folder, "tracker": tracker}.items():
        config.put(id, value)
    config.pin("crop")
    config.put("preprocessing_key", key_of(config.literal("preprocessing"), monai.__version__))
    stored_parts(config, "network")  # A part that cannot be stored stops the run before it starts.
    dataset: TrainingSet = config["train#dataset"]
    kind = "Synthetic phantoms" if config["folder"].synthetic else "Images"
    counts = describe_counts(dataset.counts())
    logger.info("%s: %s. Classes: %d, with the background.", kind, counts, dataset.num_classes)
    candidates = build_trainer(config).method.candidates()
    parts = {name: stored_parts(config, name, network) for name, network in candidates.items()}
    ranks.together(_train, config, run, checkpoints.newest_intact(run.folder))
    write_results(config, run, parts, out_of_fold)
    run.finished = True
    run.save()
    (run.folder / checkpoints.PREVIOUS).unlink(missing_ok=True)


def _train(config: Config, run: Run, checkpoint: Path | None) -> None:
    """Take the remaining steps, in every process."""
    trainer = build_trainer(config)
    if checkpoint is None:
        load_initial_weights(config, {"network": trainer.method.network} | trainer.method.candidates())
    ranks.gather(None)  # Some may decode for longer than a step may take.
    run.steps = run.steps or ranks.from_first(config["budget"].count_steps(trainer))
    trainer.set_steps(run.steps)
    if ranks.own() == 0:
        run.save()
    if checkpoint:
        checkpoints.resume(trainer, checkpoint)
    start = f"Resuming at step {trainer.state.iteration} of" if trainer.state.iteration else "Training for"
    where = f"{ranks.count()} x {config['device'].type}" if ranks.count() > 1 else config["device"]
    logger.info("%s %d steps: %s on %s, in %s.", start, run.steps, config["recipe"], where, run.folder)
    trainer.run()


def fit_part(config: Config, run: Run, split: Split, tracker: Tracker | None = None) -> None:
    """Finish a run that is one of many in a locked folder. It then keeps no checkpoint."""
    if not run.finished:
        fit(config, run, split, tracker)
    (run.folder / checkpoints.LAST).unlink(missing_ok=True)


def score_test(run: Run, split: Split, device: torch.device) -> list[ScoredCase]:
    """Score a finished run's stored model on a split's test cases."""
    predictor = StoredModel.open(run.folder / "model").predictor(device)
    return score_cases(predictor, split, [case for case in split.with_role("test") if case.masks])
