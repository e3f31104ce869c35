"""The `send` workflow: store a results folder's due objects in a PACS."""

import logging
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from ..config.request import Request
from ..errors import UserError, bullets
from ..pacs.address import open_archive
from ..pacs.archive import retry
from ..pacs.receiver import Endpoint
from ..pacs.sender import Sender
from ..results.folder import ResultsFolder
from ..results.outbox import Outbox, Rule
from ..results.tables import write_tables

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class _Options:
    results_dir: Path
    retry_seconds: float
    pacs: str | None = None


def run(request: Request) -> Path:
    """Send what is due, and fail if anything due is still unsent."""
    config = request.config()
    options = config.read(_Options)
    archive = open_archive(options.pacs, config.read(Endpoint))
    with closing(ResultsFolder.open(Path(options.results_dir))) as results:
        if results.follow_all_edits():
            write_tables(results)
        outbox = Outbox(results, replace(config.read(Rule), pacs=archive.address))
        outbox.remember()
        sender = Sender(outbox, archive)
        try:
            retry(sender.send_due, archive, progress=lambda: sender.sent, seconds=options.retry_seconds)
        finally:
            logger.info("Sent %d objects to %s.", sender.sent, archive.address)
        _announce_what_stays(outbox)
        if refusals := Counter(f"{refusal.kind}: {refusal.refusal}" for refusal in outbox.refusals()):
            lines = bullets(f"{number} x {cause}" for cause, number in refusals.items())
            raise UserError(
                f"The PACS refused these, and has all else that is due:{lines}\n"
                "If it never takes a kind, name the others in --objects."
            )
    return results.root


def _announce_what_stays(outbox: Outbox) -> None:
    undecided, without_objects = outbox.held_back()
    if undecided:
        logger.info("%d results wait for a person's decision.", undecided)
    if without_objects:
        logger.warning("These are approved, but have no DICOM objects to send:%s", bullets(without_objects))
    if withdrawn := outbox.withdrawn():
        logger.warning("These were rejected after they were sent. Remove them there:%s", bullets(withdrawn))
