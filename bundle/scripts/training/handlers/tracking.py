"""Sends a run's curves to MLflow while it trains."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ignite.engine import Events

from ...errors import StopRequestedError
from ...registry.store import StoreError
from ...registry.tracker import Tracker
from ..curves import Curves
from ..trainer import MethodTrainer

logger = logging.getLogger(__name__)

_GRACE_SECONDS = 10


class TrackingHandler:
    """Logs from a thread of its own, so that a slow or absent store never holds up a step.

    Points that could not be sent stay in the curves, and go with the next attempt.

    Args:
        tracker: The run's record in MLflow; `None` turns tracking off.
        interval_seconds: The time between attempts.
    """

    def __init__(self, *, tracker: Tracker | None, interval_seconds: float = 15) -> None:
        self.tracker = tracker
        self.interval_seconds = interval_seconds
        self._ended = threading.Event()
        self._final_status: str | None = None

    def attach(self, engine: MethodTrainer) -> None:
        engine.add_event_handler(Events.STARTED, self._start)

    def _start(self, engine: MethodTrainer) -> None:
        if self.tracker is not None:
            engine.resources.enter_context(self._sending(self.tracker, engine.curves))

    @contextmanager
    def _sending(self, tracker: Tracker, curves: Curves) -> Iterator[None]:
        thread = threading.Thread(target=self._send, args=(tracker, curves), daemon=True)
        thread.start()
        try:
            yield
        except BaseException as error:
            self._final_status = "KILLED" if isinstance(error, StopRequestedError) else "FAILED"
            raise
        finally:
            self._ended.set()
            thread.join(_GRACE_SECONDS)

    def _send(self, tracker: Tracker, curves: Curves) -> None:
        warned = False
        while not self._ended.is_set():
            try:
                tracker.log_curves(curves.series)
            except StoreError as error:
                if not warned:
                    logger.warning("%s Training goes on, and logs the rest when it can.", error)
                warned = True
            self._ended.wait(self.interval_seconds)
        if self._final_status:
            with suppress(StoreError):
                tracker.log_curves(curves.series)
                tracker.end(self._final_status)
