"""Work that no request waits for."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

logger = logging.getLogger(__name__)


class Latest:
    """Does jobs in a thread of its own. A job that has not begun gives way to a newer one."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1)
        self._waiting: Future[None] = Future()

    def submit(self, job: Callable[[], object]) -> None:
        """Have a job done after the present one."""
        self._waiting.cancel()
        self._waiting = self._pool.submit(_logged, job)

    def close(self) -> None:
        """Wait for the last job."""
        self._pool.shutdown()


def _logged(job: Callable[[], object]) -> None:
    try:
        job()
    except Exception:  # Nobody asks the future, so the error would go unseen.
        logger.exception("Some work in the background failed.")
