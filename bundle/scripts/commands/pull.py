"""The `pull` workflow: fetch ultrasound from a PACS into a folder."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ..config.request import Request
from ..errors import UserError, bullets
from ..pacs.address import open_archive
from ..pacs.archive import RefusalError, retry
from ..pacs.inbox import DiskError, Inbox, Limits
from ..pacs.puller import Puller, Selection
from ..pacs.receiver import Endpoint

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class _Options:
    output_dir: Path
    retry_seconds: float
    pacs: str | None = None


def run(request: Request) -> Path:
    """Fetch what the folder lacks. Fail afterwards if anything did not come."""
    config = request.config()
    options = config.read(_Options)
    inbox = Inbox(Path(options.output_dir), config.read(Limits))
    archive = open_archive(options.pacs, config.read(Endpoint), inbox)
    puller = Puller(archive, inbox, config.read(Selection))
    with _only_pull(inbox.root):
        inbox.prepare()
        try:
            retry(puller.pull, archive, progress=lambda: len(puller.fetched), seconds=options.retry_seconds)
        except DiskError as error:
            raise UserError(f"A scan cannot be kept: {error}. The same command goes on later.") from error
        except RefusalError as error:
            raise UserError(f"{archive.address} refused the search for studies: {error}.") from error
        finally:
            logger.info(
                "Fetched %d scans into %s; %d were there.",
                len(puller.fetched),
                inbox.root,
                len(puller.present),
            )
    if puller.failed:
        lines = bullets(f"{name}: {cause}" for name, cause in puller.failed.items())
        raise UserError(f"These did not come; all others did:{lines}")
    return inbox.root


@contextmanager
def _only_pull(folder: Path) -> Iterator[None]:
    """Unlike an output folder, this one gets no mark, which would hide it from the search for input."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path := folder / ".pull.lock").acquire(blocking=False)
    except Timeout:
        raise UserError(f"Another pull is writing to {folder}. Wait, or give another --output_dir.") from None
    with lock:
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
