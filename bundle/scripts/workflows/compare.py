"""The `compare` workflow: train recipes at label ratios, over seeds or folds, on one split."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from ..data.cases import Split
from ..data.folds import draw_folds
from ..data.groups import describe_identity
from ..data.inspection import Inspection
from ..data.split import hide_outlines
from ..errors import UserError, bullets
from ..evaluation.comparison import COLUMNS, Trial, flattened, tabulate
from ..files import write_table
from ..registry.model_folder import METADATA, read_metadata
from ..registry.store import StoreError
from ..registry.tracker import Tracker
from ..reports.compare_page import write_compare_page
from .config import Config
from .contenders import Contender, read_contenders
from .fitting import fit_part, score_test
from .opening import opened_run, split_of, tracker_of
from .publishing import log_results, private_store
from .request import Request
from .run_folder import Run
from .settings import run_settings, shareable

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Task:
    contender: Contender
    ratio: float | None
    seed: int
    fold: int | None
    split: Split

    @property
    def setting(self) -> str:
        """What tells it from the contender's other runs."""
        ratio, fold = f"ratio{self.ratio}-" * bool(self.ratio), f"-fold{self.fold}" * bool(self.fold)
        return f"{ratio}seed{self.seed}{fold}"


def run(request: Request) -> Path:
    """Finish every run, then write `table.csv` and the report."""
    config = request.config({"holdout": 0} if request.sets("folds") else {})
    contenders, store = read_contenders(config, request), private_store(config)
    for contender in contenders:
        contender.rehearse(config["seed"])
    with opened_run(config, "compare", has_model=False) as claimed:
        split = split_of(config, claimed)
        tasks, external = list(_tasks(config, contenders, split)), _external(config, split)
        claimed.cases, claimed.rules, claimed.finished = split.cases, split.rules, False
        claimed.save()
        parent = tracker_of(config, store, claimed, "compare", {}) if store else None
        with _recorded(parent):
            trials = []
            for number, task in enumerate(tasks, 1):
                logger.info("Run %d of %d: %s, %s.", number, len(tasks), task.contender.name, task.setting)
                trials.append(_trial(config, claimed.folder, task, external, parent))
        rows = tabulate(trials)
        write_table(claimed.folder / "table.csv", COLUMNS, map(flattened, rows))
        facts = {"Scored by": f"{config['folds']} folds" if config["folds"] else "The test cases"}
        write_compare_page(
            claimed.folder, config["folder"], rows, facts | {"Patients": describe_identity(split.cases)}
        )
        claimed.finished = True
        claimed.save()
    logger.info("Table: %s\nReport: %s", claimed.folder / "table.csv", claimed.folder / "report.html")
    return claimed.folder


def _tasks(config: Config, contenders: list[Contender], split: Split) -> Iterator[_Task]:
    folds = (
        dict(enumerate(draw_folds(split, config["folds"], config["seed"]), 1))
        if config["folds"]
        else {0: split}
    )
    if not any(case.masks for fold in folds.values() for case in fold.with_role("test")):
        raise UserError(
            "No outlined case is held out for the test, so nothing can be compared. Give --folds."
        )
    ratios, seeds = config["labeled_ratios"] or [None], config["seeds"] or [config["seed"]]
    for ratio, seed, (number, fold) in product(ratios, seeds, folds.items()):
        if ratio is not None:
            fold = replace(fold, cases=tuple(hide_outlines(fold.cases, ratio, config["folder"])))
        yield from (_Task(contender, ratio, seed, number, fold) for contender in contenders)


def _external(config: Config, split: Split) -> Split | None:
    """Read another folder's outlined cases as a test set."""
    if config["external_dir"] is None:
        return None
    inspection: Inspection = config["external"]
    cases = [replace(case, side="test") for case in inspection.cases if case.masks]
    rules = inspection.read_outlines(cases, split.rules)
    inspection.announce()
    own = {digest for case in split.cases for digest in case.digests}
    if copies := [case.name for case in cases if own.intersection(case.digests)]:
        raise UserError(
            f"These images of --external_dir are in --dataset_dir too. Remove them:{bullets(copies)}"
        )
    if not cases:
        raise UserError(f"--external_dir {inspection.folder.root} has no outlined image to score.")
    return Split(root=inspection.folder.root, cases=tuple(cases), rules=rules)


def _trial(
    shared: Config, folder: Path, task: _Task, external: Split | None, parent: Tracker | None
) -> Trial:
    config = task.contender.config(task.seed)
    settings, place = run_settings(config), folder / "runs" / task.contender.slug / task.setting
    part = Run.read(place) or Run(folder=place, settings=settings)
    if part.steps and (conflict := part.conflict(settings, lambda: task.split)):
        raise UserError(f"The run in {place} {conflict}. Delete that folder, or give another --output_dir.")
    part.settings = settings
    config.put("folder", shared["folder"])
    logged = {"recipe": config["recipe"], **shareable(settings), "labeled_ratio": task.ratio}
    tracker = parent.child(part.key, f"{config['recipe']} {task.setting}", logged) if parent else None
    fit_part(config, part, task.split, tracker)
    with _outage_tolerated():
        if tracker:
            log_results(part, tracker)
            tracker.end("FINISHED")
    metadata = read_metadata(place / "model" / METADATA)
    network, shape = metadata["parts"]["network_def"], metadata["network_data_format"]["inputs"]
    curves = json.loads((place / "curves.json").read_bytes())
    steps, seconds = np.transpose(curves["seconds_per_step"])
    return Trial(
        recipe=task.contender.name,
        network=network["_target_"].rpartition(".")[2],
        architecture=json.dumps([network, shape], sort_keys=True),
        labels_only=not any(name.startswith("loss_") and name != "loss_supervised" for name in curves),
        labeled_ratio=task.ratio,
        seed=task.seed,
        outlines=metadata["provenance"]["counts"]["labeled"],
        steps=int(steps[-1]),
        seconds=float(np.diff(steps, prepend=0) @ seconds),
        test=score_test(part, task.split, config["device"]),
        external=score_test(part, external, config["device"]) if external else [],
    )


@contextmanager
def _recorded(parent: Tracker | None) -> Iterator[None]:
    status = "FAILED"
    try:
        yield
        status = "FINISHED"
    finally:
        with _outage_tolerated():
            if parent:
                parent.end(status)


@contextmanager
def _outage_tolerated() -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        logger.warning("%s The same command logs the rest when it can.", error)
