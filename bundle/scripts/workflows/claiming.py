"""Choosing a run's folder, so that the same command resumes and no other overwrites."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from ..data.cases import Split
from ..engine import checkpoints
from ..errors import UserError
from ..files import exclusive_folder, is_locked
from .outputs import check_purpose, numbered
from .run_folder import RECORD, Run


@contextmanager
def claim_run(
    folder: Path,
    *,
    is_default: bool,
    settings: dict[str, Any],
    check: Callable[[], Split],
    has_model: bool = True,
) -> Iterator[Run]:
    """Lock and yield the run that this command began earlier, or else a new one without cases.

    A folder that holds another run is never reused. A default name moves on to `-2`, `-3` and so on;
    a name that the user gave is refused. `check` reads the data, which only a finished run must match.
    """
    chosen = _first_fit(folder, settings, check) if is_default else folder
    with exclusive_folder(chosen):
        check_purpose(chosen, "training" if has_model else "compare")
        run = _existing(chosen)
        if run is not None and (conflict := run.conflict(settings, check)):
            raise UserError(
                f"The run in {chosen} {conflict}, and is never overwritten. Give another --output_dir."
            )
        run = run or Run(folder=chosen, settings=settings, has_model=has_model)
        run.save()
        yield run


def _existing(folder: Path) -> Run | None:
    run = Run.read(folder)
    has_work = any((folder / name).exists() for name in (*checkpoints.NAMES, "model", "folds", "runs"))
    if has_work and run is None:
        raise UserError(f"{folder} holds a model or a checkpoint but no {RECORD}. Give another --output_dir.")
    return run if has_work else None


def _first_fit(folder: Path, settings: dict[str, Any], check: Callable[[], Split]) -> Path:
    pattern = re.compile(rf"{re.escape(folder.name)}(-\d+)?")
    siblings = sorted(path for path in folder.parent.glob("*") if pattern.fullmatch(path.name))
    # A job that has just begun has nothing saved yet, but its folder is not free.
    taken = {
        path: run for path in siblings if (run := Run.read(path) if is_locked(path) else _existing(path))
    }
    unfinished_first = sorted(taken, key=lambda path: taken[path].finished)
    same = (path for path in unfinished_first if taken[path].conflict(settings, check) is None)
    return next(chain(same, (path for path in numbered(folder) if path not in taken)))
