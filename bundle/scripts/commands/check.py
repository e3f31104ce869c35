"""The `check` workflow: read everything in a folder, and list all its problems at once."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..config.request import Request
from ..dataset.check import Checked, DatasetOptions, check_folder
from ..dataset.groups import advise_on_test, describe_identity, identical_files
from ..dataset.legend import class_names
from ..dataset.listed import SPLITS
from ..dataset.marks import Mark
from ..errors import UserError, bullets
from ..files import write_table
from ..output_folder import OutputOptions
from ..reports.check_page import class_totals, write_check_page
from ..runs.history import with_history

logger = logging.getLogger(__name__)

_COLUMNS = (
    *("input", "frame", "status", "message", "group", "split", "rows", "columns"),
    *("foreground_px", "centroid_row", "centroid_col", "spacing_row_mm", "spacing_col_mm", "classes"),
)


def run(request: Request) -> Path:
    """Write `cases.csv` and the report. Fail afterwards if any file cannot be used."""
    config = request.config()
    output = config.read(OutputOptions)
    options = with_history(config.read(DatasetOptions), output.folder("check"))
    options.folder  # A wrong folder stops the command before anything is written.  # noqa: B018
    with output.claimed("check") as output_dir:
        checked = check_folder(options)
        rows = sorted(_rows(checked), key=lambda row: row["input"])
        write_table(output_dir / "cases.csv", _COLUMNS, rows)
        counts = Counter(row["status"] for row in rows)
        write_check_page(output_dir, checked, counts)
    _summarize(checked, counts, output_dir)
    checked.inspection.announce()
    if counts["failed"]:
        raise UserError("Some unlabelled files cannot be read. Training would go on without them.")
    return output_dir


def _summarize(checked: Checked, counts: Counter[str], output_dir: Path) -> None:
    if totals := class_totals(checked):
        lines = (
            f"{own.name}: {own.pixels:,} px in {own.files} file{'s' * (own.files != 1)}" for own in totals
        )
        logger.info("Classes:%s", bullets(lines, limit=40))
    logger.info(
        "Frames: %d outlined, %d unlabelled. Files: %d skipped, %d failed.",
        *(counts[status] for status in ("labeled", "unlabeled", "skipped", "failed")),
    )
    sizes = Counter(case.split for case in checked.split.cases)
    given = ", as the lists or the names of folders say" * bool(checked.inspection.folder.given_splits)
    logger.info(
        "Split: %d files to train on, %d to validate, %d to test%s.", *map(sizes.__getitem__, SPLITS), given
    )
    if copies := identical_files(cases := checked.split.cases):
        logger.info("Identical files, which stay in one split:%s", bullets(" = ".join(n[:5]) for n in copies))
    notes = (
        checked.why_untrainable,
        describe_identity(cases),
        advise_on_test(cases),
        f"Report: {output_dir / 'report.html'}",
    )
    logger.info("\n".join(filter(None, notes)))


def _rows(checked: Checked) -> Iterator[dict[str, Any]]:
    found, names = checked.inspection, class_names(checked.split.rules.legend)
    for name, message in (found.skipped | found.failed).items():
        yield {"input": name, "status": "failed" if name in found.failed else "skipped", "message": message}
    for case in checked.split.cases:
        facts, marks = found.facts[case.name], found.marks.get(case.name, {})
        common: dict[str, Any] = {"input": case.name, "group": case.group, "split": case.split}
        common |= dict(zip(("rows", "columns"), facts.shape, strict=True))
        for frame in range(facts.count) if case.name not in found.failed else ():
            mark = marks.get(frame)
            spacing = mark.spacing_mm if mark else facts.spacing_mm
            row = (
                common
                | {"frame": frame, "status": "labeled" if mark else "unlabeled"}
                | _measures(mark, names)
            )
            yield row | dict(zip(("spacing_row_mm", "spacing_col_mm"), _rounded(spacing, 6), strict=False))


def _measures(mark: Mark | None, names: list[str]) -> dict[str, object]:
    if mark is None:
        return {}
    areas = sorted((names[number], pixels) for number, pixels in mark.class_px.items())
    centroid = dict(zip(("centroid_row", "centroid_col"), _rounded(mark.centroid, 2), strict=False))
    return {
        "foreground_px": mark.foreground_px,
        "classes": ";".join(f"{n}={px}" for n, px in areas),
        **centroid,
    }


def _rounded(values: tuple[float, ...] | None, digits: int) -> list[float]:
    return [round(value, digits) for value in values or ()]
