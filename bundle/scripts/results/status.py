"""How a results folder stands: its counts, its node's health, and the history of an accession."""

import logging
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from ..errors import UserError
from ..files import is_locked
from .folder import ResultsFolder
from .index import Index
from .inputs import INBOX, inbox_names
from .outbox import UNDECIDED, Outbox
from .records import stamp_of

logger = logging.getLogger(__name__)

HISTORY_COLUMNS = ("time", "scan_id", "event", "person", "model", "detail")
_STALLED_SECONDS = 600
_HISTORY = f"""
SELECT {", ".join(HISTORY_COLUMNS)} FROM audit
WHERE scan_id IN (SELECT scan_id FROM audit WHERE accession = :accession) ORDER BY rowid
"""
_SENT = "SELECT DISTINCT scan_id FROM deliveries WHERE pacs = :pacs AND refusal = ''"
_ARCHIVED = "SELECT count(*) FROM results WHERE scan_id NOT IN (SELECT scan_id FROM inputs)"


class Problems:
    """What keeps a node from its work, by topic. Each is logged once, and kept where `health` finds it."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._logged: dict[str, str] = {}

    def report(self, topic: str, message: str) -> None:
        """Note a problem, as far as the disk allows."""
        if self._logged.get(topic) != message:
            logger.warning("%s", message)
            self._logged[topic] = message
            with suppress(UserError, OSError):
                self._keep(topic, message)

    def clear(self, topic: str) -> None:
        """Note that it is over."""
        if topic in self._logged:
            self._keep(topic, None)
            del self._logged[topic]
            logger.info("The problem with %s is over.", topic)

    def _keep(self, topic: str, message: str | None) -> None:
        with self._index.locked():
            self._index.set("problems", (self._index.setting("problems") or {}) | {topic: message})


def note_node_start(index: Index, *, min_free_mb: float) -> None:
    """Mark a folder as a node's, which has had no problem so far."""
    with index.locked():
        index.set("min_free_mb", min_free_mb)
        index.set("problems", {})


@dataclass(frozen=True, kw_only=True)
class Counts:
    """The first three count files, and the others results.

    Attributes:
        received: All that came, archived or not.
        waiting: Those that are not yet segmented.
        failed: Those that cannot be.
        undecided: Results that no person has decided on.
        sent: Results of which the PACS has an object, and lacks none that is due.
        unsent: Results with an object that is due.
        refused: Those of the unsent of which the PACS has refused an object.
    """

    received: int
    waiting: int
    failed: int
    undecided: int
    sent: int
    unsent: int
    refused: int


def count(results: ResultsFolder) -> Counts:
    """Count what a folder holds. What is due follows the rule that last sent from it."""
    index, outbox = results.index, Outbox.last_used(results)
    with index.locked():
        read = [source for source in index.inputs().values() if not source.skipped]
        waiting, due = _waiting(results), outbox.due() if outbox else []
        sent = {scan_id for (scan_id,) in index.query(_SENT, pacs=outbox and outbox.rule.pacs)}
        unsent = {parcel.scan_id for parcel in due}
        return Counts(
            received=len(read) + len(waiting) + index.query(_ARCHIVED)[0][0],
            waiting=len(waiting),
            failed=sum(bool(source.failure) for source in read),
            undecided=index.query(UNDECIDED)[0][0],
            sent=len(sent - unsent),
            unsent=len(unsent),
            refused=len({refusal.scan_id for refusal in outbox.refusals()}) if outbox else 0,
        )


def health(results: ResultsFolder) -> list[str]:
    """Return what is wrong with a folder's node. A folder of `inference` has none."""
    with results.index.locked():
        min_free_mb, problems = map(results.index.setting, ("min_free_mb", "problems"))
        ((latest,),) = results.index.query("SELECT max(time) FROM audit WHERE event = 'segmented'")
        waiting = _waiting(results)
    if min_free_mb is None:
        return []
    if not is_locked(results.root):
        return ["listen is not running."]
    found = [message for message in problems.values() if message]
    if shutil.disk_usage(results.root).free < min_free_mb * 10**6:
        found.append(f"The disk has under {min_free_mb:g} MB free, so every scan is refused.")
    arrivals = [stamp[-1] / 1e9 for name in waiting if (stamp := stamp_of(results.root / INBOX / name))]
    worked = datetime.fromisoformat(latest).timestamp() if latest else 0
    if arrivals and time.time() - max(min(arrivals), worked) > _STALLED_SECONDS:
        found.append(f"Scans are waiting, and none has been segmented for {_STALLED_SECONDS // 60} minutes.")
    return found


def history(index: Index, accession: str) -> list[tuple[str, ...]]:
    """Return the `HISTORY_COLUMNS` of all that has happened to the scans of an accession number."""
    with index.locked():
        return index.query(_HISTORY, accession=accession)


def _waiting(results: ResultsFolder) -> list[str]:
    read = {name for name, source in results.index.inputs().items() if not source.skipped}
    return [name for name in inbox_names(results.root / INBOX) if name not in read]
