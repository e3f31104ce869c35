"""Shows how far the run has come."""

import logging
import sys
import time

from ignite.engine import Events
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from ... import ranks
from ..trainer import MethodTrainer

logger = logging.getLogger(__name__)


class ProgressHandler:
    """Shows the loss, validation Dice and time left: as a bar on a terminal, and else as plain lines.

    Args:
        line_seconds: The time between plain lines.
    """

    def __init__(self, *, line_seconds: float = 30) -> None:
        self.line_seconds = line_seconds
        self._bar: tqdm | None = None
        self._next_line = 0.0

    def attach(self, engine: MethodTrainer) -> None:
        if ranks.own() == 0:
            engine.add_event_handler(Events.STARTED, self._start)
            engine.add_event_handler(Events.ITERATION_COMPLETED, self)

    def _start(self, engine: MethodTrainer) -> None:
        self._started_at, self._first_step = time.monotonic(), engine.state.iteration
        if sys.stderr.isatty():
            bar = tqdm(
                total=engine.plan.steps,
                initial=self._first_step,
                bar_format="{bar} {desc}",
                dynamic_ncols=True,
            )
            self._bar = engine.resources.enter_context(bar)
            engine.resources.enter_context(logging_redirect_tqdm())

    def __call__(self, engine: MethodTrainer) -> None:
        if self._bar is not None:
            self._bar.set_description_str(self._describe(engine), refresh=False)
            self._bar.update()
        elif time.monotonic() >= self._next_line or engine.state.iteration == engine.plan.steps:
            logger.info(self._describe(engine))
            # The second line comes early, since it is the first to say how long the run will take.
            is_first = engine.state.iteration == self._first_step + 1
            self._next_line = time.monotonic() + self.line_seconds / (2 if is_first else 1)

    def _describe(self, engine: MethodTrainer) -> str:
        done, plan = engine.state.iteration, engine.plan
        cost_left = plan.cost_from(done)
        if done == self._first_step + 1:  # The first step pays for warming up.
            self._started_at = time.monotonic()
        pace = (time.monotonic() - self._started_at) / (plan.cost_from(self._first_step + 1) - cost_left or 1)
        parts = [f"{plan.span_at(done - 1).stage.name} {done}/{plan.steps}"]
        for title, name in (("loss", "loss"), ("val Dice", "val_dice")):
            if (value := engine.curves.latest(name)) is not None:
                parts.append(f"{title} {value:.3f}")
        if done > self._first_step + 1:
            parts.append(f"{tqdm.format_interval(pace * cost_left)} left")
        return ", ".join(parts)
