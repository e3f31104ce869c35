"""Turning a budget in minutes, epochs or steps into a number of steps."""

import copy
import math
import statistics
import time
from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise

from ..errors import UserError
from .plan import Plan, Span
from .trainer import MethodTrainer

_REHEARSAL_PLAN_STEPS = 1000
_REHEARSED_STEPS = {"cpu": 7, "cuda": 30}  # A GPU first records its graphs.
_TIMED_STEPS = 5
_MAX_STEPS = 10**8


@dataclass(frozen=True, kw_only=True)
class Budget:
    """The length of a run: `max_iters` or `minutes` if the user gave one, else the recipe's `steps`.

    On a CPU, a recipe's `cpu_minutes` shortens its own `steps` to those that fit. The models of
    `folds` and the final one share `minutes`; all other budgets are for each.
    """

    steps: int
    cpu_minutes: float | None = None
    max_iters: int | None = None
    minutes: float | None = None
    folds: int | None = None

    def __post_init__(self) -> None:
        if self.max_iters is not None and self.minutes is not None:
            raise UserError("--max_iters and --minutes both set the budget. Give only one.")

    def count_steps(self, trainer: MethodTrainer) -> int:
        """Return the total number of steps. For minutes, this times a few and then undoes them."""
        if self.minutes is not None:
            return _steps_within(60 * self.minutes / (1 + (self.folds or 0)), trainer)
        if self.max_iters is not None:
            return self.max_iters
        if trainer.epoch_budget is not None:
            return math.ceil(trainer.epoch_budget * trainer.batches.steps_per_epoch)
        if self.cpu_minutes is not None and trainer.state.device.type == "cpu":
            return min(self.steps, _steps_within(60 * self.cpu_minutes, trainer))
        return self.steps


def _steps_within(seconds: float, trainer: MethodTrainer) -> int:
    untouched = copy.deepcopy(trainer.snapshot())
    trainer.set_steps(_REHEARSAL_PLAN_STEPS)
    step_seconds = {span.stage: _time_step(trainer, span) for span in trainer.plan.spans}
    # A handler with costly work of its own, such as validation, offers a function from a plan to seconds.
    overheads = [handler.rehearse(trainer) for handler in trainer.handlers if hasattr(handler, "rehearse")]
    trainer.restore(untouched)

    def duration(steps: int) -> float:
        plan = Plan(trainer.method.stages, steps)
        training = sum(len(span.steps) * step_seconds.get(span.stage, 0) for span in plan.spans)
        return training + sum(overhead(plan) for overhead in overheads)

    return bisect_right(range(1, _MAX_STEPS), seconds, key=duration)


def _time_step(trainer: MethodTrainer, span: Span) -> float:
    count = _REHEARSED_STEPS[trainer.state.device.type]
    ends = [time.perf_counter()]
    for losses in trainer.take_steps(span.steps[:count]):
        losses["loss"].item()
        ends.append(time.perf_counter())
    return statistics.median(last - first for first, last in pairwise(ends[-_TIMED_STEPS - 1 :]))
