"""The `compare` workflow: train recipes at label ratios, over seeds or folds, on one split."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from ..config.contenders import Contender, read_contenders
from ..config.recipes import training_config
from ..config.request import Request
from ..dataset.cases import Split
from ..dataset.check import DatasetOptions
from ..dataset.folder import Folder
from ..dataset.folds import draw_folds
from ..dataset.groups import describe_identity
from ..dataset.split import hide_outlines
from ..errors import UserError, bullets
from ..evaluation.comparison import COLUMNS, Trial, flattened, tabulate
from ..files import write_table
from ..model.stored import METADATA, read_metadata
from ..output_folder import OutputOptions
from ..registry.lookup import RegistryOptions
from ..registry.store import StoreError
from ..registry.tracker import Tracker
from ..reports.compare_page import write_compare_page
from ..runs.fitting import fit_part, score_test
from ..runs.folder import claim_run
from ..runs.history import with_history
from ..runs.identity import Identity, identify_training
from ..runs.record import Run
from ..runs.tracking import log_results, private_store, tracker_of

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


@dataclass(frozen=True, kw_only=True)
class _Options:
    seed: int
    seeds: Sequence[int] = ()
    labeled_ratios: Sequence[float | None] = (None,)
    folds: int | None = None
    external_dir: Path | None = None


def run(request: Request) -> Path:
    """Finish every run, then write `table.csv` and the report."""
    config = request.config({"holdout": 0} if request.sets("folds") else {})
    options, output, registry = (
        config.read(_Options),
        config.read(OutputOptions),
        config.read(RegistryOptions),
    )
    contenders, store = read_contenders(config, request), private_store(registry, output.source)
    for contender in contenders:
        contender.rehearse(options.seed)
    identity = Identity.of(
        config.expanded(), Request(request.workflow, [], {}).config().expanded(), output.source
    )
    dataset = with_history(config.read(DatasetOptions), output.folder("compare"))
    with claim_run(output, lambda _: identity, dataset) as (claimed, split):
        tasks = list(_tasks(options, contenders, split, dataset.folder))
        external = _external(options.external_dir, dataset, split) if options.external_dir else None
        claimed.cases, claimed.rules, claimed.finished = split.cases, split.rules, False
        claimed.save()
        parent = tracker_of(claimed, store, registry.model_name, synthetic=dataset.folder.synthetic)
        with _recorded(parent):
            trials = []
            for number, task in enumerate(tasks, 1):
                logger.info("Run %d of %d: %s, %s.", number, len(tasks), task.contender.name, task.setting)
                trials.append(_trial(claimed.folder, dataset.folder, task, external, parent))
        rows = tabulate(trials)
        write_table(claimed.folder / "table.csv", COLUMNS, map(flattened, rows))
        facts = {"Scored by": f"{options.folds} folds" if options.folds else "The test cases"}
        write_compare_page(
            claimed.folder, dataset.folder, rows, facts | {"Patients": describe_identity(split.cases)}
        )
        claimed.finished = True
        claimed.save()
    logger.info("Table: %s\nReport: %s", claimed.folder / "table.csv", claimed.folder / "report.html")
    return claimed.folder


def _tasks(options: _Options, contenders: list[Contender], split: Split, folder: Folder) -> Iterator[_Task]:
    folds = (
        dict(enumerate(draw_folds(split, options.folds, options.seed), 1)) if options.folds else {0: split}
    )
    if not any(case.masks for fold in folds.values() for case in fold.with_role("test")):
        raise UserError(
            "No outlined case is held out for the test, so nothing can be compared. Give --folds."
        )
    for ratio, seed, (number, fold) in product(
        options.labeled_ratios, options.seeds or [options.seed], folds.items()
    ):
        if ratio is not None:
            fold = replace(fold, cases=tuple(hide_outlines(fold.cases, ratio, folder)))
        yield from (_Task(contender, ratio, seed, number, fold) for contender in contenders)


def _external(external_dir: Path, own: DatasetOptions, split: Split) -> Split:
    """Read another folder's outlined cases as a test set."""
    inspection = replace(
        own, dataset_dir=external_dir, labels_dir=None, manifest=None, patient_pattern=None
    ).inspect()
    cases = [replace(case, split="test") for case in inspection.cases if case.masks]
    rules = inspection.read_outlines(cases, split.rules)
    inspection.announce()
    known = {digest for case in split.cases for digest in case.digests}
    if copies := [case.name for case in cases if known.intersection(case.digests)]:
        raise UserError(
            f"These images of --external_dir are in --dataset_dir too. Remove them:{bullets(copies)}"
        )
    if not cases:
        raise UserError(f"--external_dir {inspection.folder.root} has no outlined image to score.")
    return Split(root=inspection.folder.root, cases=tuple(cases), rules=rules)


def _trial(
    output_dir: Path, folder: Folder, task: _Task, external: Split | None, parent: Tracker | None
) -> Trial:
    request, place = (
        task.contender.request(task.seed),
        output_dir / "runs" / task.contender.slug / task.setting,
    )
    begun = Run.read(place)
    config = training_config(request, begun.identity.recipe_version if begun and begun.steps else None)
    identity = identify_training(request, config)
    part = begun or Run(folder=place, identity=identity)
    if part.steps and (conflict := part.conflict(identity, lambda: task.split)):
        raise UserError(f"The run in {place} {conflict}. Delete that folder, or give another --output_dir.")
    part.identity = identity
    logged = {**identity.shareable(), "labeled_ratio": task.ratio}
    tracker = parent.child(part.key, f"{identity.recipe} {task.setting}", logged) if parent else None
    fit_part(config, part, task.split, folder, tracker)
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
