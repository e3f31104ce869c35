"""The `status` workflow: a results folder's counts, health and report by week, or an accession's history."""

import logging
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

from ..config.request import Request
from ..errors import UserError, bullets
from ..results.folder import ResultsFolder
from ..results.outbox import Outbox
from ..results.status import HISTORY_COLUMNS, count, health, history
from ..results.weeks import weeks_of

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class _Options:
    results_dir: Path
    accession: str | None = None
    weekly: bool = False


def run(request: Request) -> Path:
    """Print what was asked for. Without `--accession`, fail afterwards if the folder's node is unhealthy."""
    options = request.config().read(_Options)
    with closing(ResultsFolder.open(Path(options.results_dir))) as results:
        if options.accession:
            _print_history(results, str(options.accession))
            return results.root
        counts = asdict(count(results))
        logger.info("%s", "\n".join(f"{name}: {number}" for name, number in counts.items()))
        if (outbox := Outbox.last_used(results)) and (withdrawn := outbox.withdrawn()):
            logger.warning("These were rejected after they were sent:%s", bullets(withdrawn))
        if options.weekly:
            _write_report(results, counts)
        if problems := health(results):
            raise UserError(f"The node is not healthy:{bullets(problems)}")
    return results.root


def _print_history(results: ResultsFolder, accession: str) -> None:
    events = history(results.index, accession)
    if not events:
        raise UserError(f"{results.root} has no result with the accession number {accession}.")
    table = [HISTORY_COLUMNS, *events]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        logger.info("%s", "  ".join(map(str.ljust, row, widths, strict=True)).rstrip())


def _write_report(results: ResultsFolder, counts: dict[str, int]) -> None:
    from ..reports.weekly_page import write_weekly_page  # A health check should not wait for Matplotlib.

    facts = {"Now": ", ".join(f"{number} {name}" for name, number in counts.items())}
    write_weekly_page(folder := results.root / "weekly", weeks_of(results.index), facts=facts)
    logger.info("Report: %s", folder / "report.html")
