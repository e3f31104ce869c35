"""The scans that a node has received and not yet segmented. The inbox is the record of them."""

import threading
import time
from collections.abc import Iterable
from itertools import islice

_LULL_SECONDS, _LONGEST_BURST_SECONDS = 0.1, 30


class Backlog:
    """A queue of names that puts receiving first: a sender is waiting, whereas a result can follow.

    While scans keep coming it hands out none, unless the oldest has waited too long.
    """

    def __init__(self) -> None:
        self._arrivals: dict[str, float] = {}
        self._latest = -_LULL_SECONDS
        self._changed = threading.Condition()

    def __len__(self) -> int:
        return len(self._arrivals)

    def add(self, names: Iterable[str]) -> None:
        """Queue those that are not queued."""
        with self._changed:
            for name in names:
                self._latest = time.monotonic()
                self._arrivals.setdefault(name, self._latest)
            self._changed.notify()

    def take(self, count: int, *, timeout_seconds: float) -> list[str]:
        """Remove and return up to `count` names, the oldest first, or none if none came in time."""
        with self._changed:
            self._changed.wait_for(lambda: self._arrivals, timeout_seconds)
        while self._arrivals and (wait := self._ready_at() - time.monotonic()) > 0:
            time.sleep(wait)
        with self._changed:
            names = list(islice(self._arrivals, count))
            for name in names:
                del self._arrivals[name]
            return names

    def _ready_at(self) -> float:
        with self._changed:
            return min(
                self._latest + _LULL_SECONDS, next(iter(self._arrivals.values())) + _LONGEST_BURST_SECONDS
            )
