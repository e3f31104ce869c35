"""Emptying an outbox into a PACS."""

import logging
import threading
from collections import Counter
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from ..errors import UserError
from ..results.folder import ResultsFolder
from ..results.index import INDEX
from ..results.outbox import Outbox, Parcel, Rule
from ..results.records import now, stamp_of
from ..results.status import Problems
from .archive import Archive, OutageError, RefusalError, back_off

logger = logging.getLogger(__name__)

_LOCK = ".send.lock"
_POLL_SECONDS = 1


class Sender:
    """Sends each due object once. What the PACS refuses is left for the next sender to try again.

    Attributes:
        sent: How many objects the PACS has stored.
    """

    def __init__(self, outbox: Outbox, archive: Archive) -> None:
        self.sent, self._outbox, self._archive, self._started = 0, outbox, archive, now()
        self._outages: Counter[Parcel] = Counter()

    def send_due(self, stop: threading.Event | None = None) -> None:
        """Send all that is due, or raise `OutageError` or `DeniedError`. Any other sender waits meanwhile."""
        with FileLock(self._outbox.results.root / _LOCK):
            while due := self._outbox.due(refused_since=self._started):
                # An object that makes the PACS hang up looks like an outage, and must not hold up the rest.
                for parcel in sorted(due, key=self._outages.__getitem__):
                    if stop and stop.is_set():
                        return
                    self._send(parcel)

    def _send(self, parcel: Parcel) -> None:
        document = self._outbox.take(parcel)
        if document is None:
            return
        try:
            self._archive.store(document)
        except OutageError:
            self._outages[parcel] += 1
            raise
        except RefusalError as refusal:
            self._outbox.note(parcel, refusal=str(refusal))
            logger.warning("The PACS refused the %s of scan %s: %s.", parcel.kind, parcel.scan_id, refusal)
        else:
            self._outbox.note(parcel)
            self.sent += 1
        del self._outages[parcel]


def keep_sending(root: Path, rule: Rule, archive: Archive, stop: threading.Event) -> None:
    """Send whatever falls due, by a new result or by anyone's decision, through any outage, until `stop`."""
    with closing(ResultsFolder(root)) as results:
        sender, problems = Sender(Outbox(results, rule), archive), Problems(results.index)
        waits, wait, seen = back_off(), 0.0, None
        while not stop.wait(wait):
            before, stamp, wait = sender.sent, stamp_of(root / INDEX), _POLL_SECONDS
            try:
                if stamp != seen:
                    with closing(archive):
                        sender.send_due(stop)
                    problems.clear("sending")
                    waits, seen = back_off(), stamp
            except (UserError, OSError) as error:
                cause = (
                    f"{archive.address} is out of service: {error}."
                    if isinstance(error, OutageError)
                    else error
                )
                problems.report("sending", f"Sending is paused: {cause}")
                waits = back_off() if sender.sent > before else waits
                wait, seen = next(waits), None
            if sender.sent > before:
                logger.info("Sent %d objects to %s.", sender.sent - before, archive.address)
