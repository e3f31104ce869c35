"""Saves the run as it goes and when it is told to stop."""

import signal
import threading
import time
from pathlib import Path
from types import FrameType

from ignite.engine import Events

from ... import ranks
from ...errors import StopRequestedError
from .. import checkpoints
from ..curves import NotFiniteError
from ..trainer import MethodTrainer


class CheckpointHandler:
    """Writes a checkpoint at intervals, after the last step, and on SIGTERM or Ctrl-C.

    A signal lets the current step finish. Weights that are not finite never replace a good checkpoint.

    Args:
        folder: The run folder.
        interval_seconds: The most work that a SIGKILL or a power cut can lose.
    """

    def __init__(self, *, folder: Path | str | None, interval_seconds: float = 60) -> None:
        self.folder = Path(folder or "")
        self.interval_seconds = interval_seconds
        self._signal = 0

    def attach(self, engine: MethodTrainer) -> None:
        engine.add_event_handler(Events.STARTED, self._start)

    def _start(self, engine: MethodTrainer) -> None:
        self._saved_at = time.monotonic()
        # Added this late, it runs after every other handler has finished with the step.
        engine.resources.enter_context(engine.add_event_handler(Events.ITERATION_COMPLETED, self))
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                engine.resources.callback(signal.signal, number, signal.signal(number, self._request_stop))

    def _request_stop(self, number: int, frame: FrameType | None) -> None:
        self._signal = number

    def __call__(self, engine: MethodTrainer) -> None:
        done, steps = engine.state.iteration, engine.plan.steps
        is_due = done == steps or time.monotonic() - self._saved_at >= self.interval_seconds
        # A signal reaches the processes at different steps, but they must stop after the same one.
        signals, dues = zip(*ranks.gather((self._signal, is_due)), strict=True)
        if any(signals) or any(dues):
            self._save(engine)
        if any(signals):
            raise StopRequestedError(
                f"Stopped at step {done} of {steps}. The same command resumes.", max(signals)
            )

    def _save(self, engine: MethodTrainer) -> None:
        if not all(tensor.isfinite().all() for tensor in engine.method.state_dict().values()):
            raise NotFiniteError(engine.state.iteration)
        if ranks.own() == 0:
            checkpoints.save(engine, self.folder)
        self._saved_at = time.monotonic()
