"""Choosing a run's folder, so that the same command resumes and no other overwrites."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain
from pathlib import Path

from ..dataset.cases import Split
from ..dataset.check import DatasetOptions, trainable_split
from ..errors import UserError
from ..files import exclusive_folder, exists, is_locked
from ..output_folder import OutputOptions, check_purpose, numbered
from ..training import checkpoints
from .identity import Identity
from .record import RECORD, Run

Identify = Callable[[int | None], Identity]
"""Gives a command's identity with a version of its recipe, or the newest. A run keeps its own."""


@contextmanager
def claim_run(
    output: OutputOptions, identify: Identify, dataset: DatasetOptions
) -> Iterator[tuple[Run, Split]]:
    """Lock and yield the run that this command began earlier, or else a new one, with its cases.

    A folder that holds another run is never reused. A default name moves on to `-2`, `-3` and so on;
    a name that the user gave is refused. Only a finished run must match the data as they are now.
    """
    identity, check = identify(None), cache(partial(trainable_split, dataset))
    folder, has_model = output.folder(identity.recipe), identity.recipe != "compare"
    chosen = folder if output.output_dir else _first_fit(folder, identify, check)
    with exclusive_folder(chosen):
        check_purpose(chosen, "training" if has_model else "compare")
        run = _existing(chosen) or Run(folder=chosen, identity=identity, has_model=has_model)
        identity = identify(run.identity.recipe_version)
        if conflict := run.conflict(identity, check):
            raise UserError(
                f"The run in {chosen} {conflict}, and is never overwritten. Give another --output_dir."
            )
        run.identity = identity
        run.save()
        yield run, run.frozen_split(dataset.folder) if run.cases and not run.finished else check()


def _existing(folder: Path) -> Run | None:
    run = Run.read(folder)
    has_work = any(exists(folder / name) for name in (*checkpoints.NAMES, "model", "folds", "runs"))
    if has_work and run is None:
        raise UserError(f"{folder} holds a model or a checkpoint but no {RECORD}. Give another --output_dir.")
    return run if has_work else None


def _first_fit(folder: Path, identify: Identify, check: Callable[[], Split]) -> Path:
    pattern = re.compile(rf"{re.escape(folder.name)}(-\d+)?")
    siblings = sorted(path for path in folder.parent.glob("*") if pattern.fullmatch(path.name))
    # A job that has just begun has nothing saved yet, but its folder is not free.
    taken = {
        path: run for path in siblings if (run := Run.read(path) if is_locked(path) else _existing(path))
    }
    unfinished_first = sorted(taken, key=lambda path: taken[path].finished)
    same = (
        path
        for path in unfinished_first
        if taken[path].conflict(identify(taken[path].identity.recipe_version), check) is None
    )
    return next(chain(same, (path for path in numbered(folder) if path not in taken)))
