"""Taking one run from its first step, or its checkpoint, to its results."""

import logging
from collections.abc import Sequence
from pathlib import Path

import torch

from .. import ranks
from ..config.parser import Config
from ..config.training import Training
from ..dataset.cases import Split
from ..dataset.folder import Folder
from ..evaluation.scoring import ScoredCase, score_cases
from ..model.stored import StoredModel
from ..prediction.predictor import Predictor
from ..registry.tracker import Tracker
from ..training import checkpoints
from ..training.screening import screen_archive
from ..training.training_set import describe_counts
from .outputs import write_results
from .record import Run

logger = logging.getLogger(__name__)


def fit(training: Training, run: Run, folder: Folder, out_of_fold: Sequence[ScoredCase] = ()) -> None:
    """Train and write the run's results. `out_of_fold` scores, if any, make the headline."""
    run.cases, run.rules = training.split.cases, training.split.rules
    kind, counts = (
        "Synthetic phantoms" if folder.synthetic else "Images",
        describe_counts(training.dataset.counts()),
    )
    logger.info("%s: %s. Classes: %d, with the background.", kind, counts, training.dataset.num_classes)
    ranks.together(_train, training, run, checkpoints.newest_intact(run.folder))
    write_results(training, run, folder, out_of_fold)
    run.finished = True
    run.save()
    (run.folder / checkpoints.PREVIOUS).unlink(missing_ok=True)


def _train(training: Training, run: Run, checkpoint: Path | None) -> None:
    """Take the remaining steps, in every process."""
    trainer, device = training.trainer, training.predictor.device
    for weights, networks in training.starts if checkpoint is None else ():
        weights.load_into(*networks)
    ranks.gather(None)  # Some may decode for longer than a step may take.
    run.steps = run.steps or ranks.from_first(training.budget.count_steps(trainer))
    trainer.set_steps(run.steps)
    if ranks.own() == 0:
        run.save()
    if checkpoint:
        checkpoints.resume(trainer, checkpoint)
    screen_archive(trainer, training.dataset)
    start = f"Resuming at step {trainer.state.iteration} of" if trainer.state.iteration else "Training for"
    where = f"{ranks.count()} x {device.type}" if ranks.count() > 1 else device
    logger.info("%s %d steps: %s on %s, in %s.", start, run.steps, run.identity.recipe, where, run.folder)
    trainer.run()


def fit_part(config: Config, run: Run, split: Split, folder: Folder, tracker: Tracker | None = None) -> None:
    """Finish a run that is one of many in a locked folder. It then keeps no checkpoint."""
    if not run.finished:
        fit(Training.of(config, split, run.folder, tracker), run, folder)
    (run.folder / checkpoints.LAST).unlink(missing_ok=True)


def score_test(run: Run, split: Split, device: torch.device) -> list[ScoredCase]:
    """Score a finished run's stored model on a split's test cases."""
    predictor = Predictor.of(StoredModel.open(run.folder / "model"), device, threaded=True)
    return score_cases(predictor, split, [case for case in split.with_role("test") if case.masks])
