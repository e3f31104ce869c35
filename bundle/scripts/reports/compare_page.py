"""The report of `compare`."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from ..dataset.folder import Folder
from . import figures
from .pages import write_page

_PLOTS = {
    "dice": "Dice",
    "gain": "Dice gained over labels-only",
    "external_dice": "Dice on the external folder",
}


def write_compare_page(
    output_dir: Path, folder: Folder, rows: Sequence[Mapping[str, Any]], facts: Mapping[str, object]
) -> None:
    """Write a table and plots for each label ratio."""
    sections = []
    for ratio, group in groupby(rows, itemgetter("labeled_ratio")):
        own, plots = list(group), {}
        for column, title in _PLOTS.items():
            if measured := {row["recipe"]: row[column] for row in own if row[column]["mean"] is not None}:
                plots[title] = figures.intervals(measured, title, mark_zero=column == "gain")
        sections.append((ratio, own, plots))
    has_external = rows[0]["external_dice"]["mean"] is not None
    write_page(output_dir, "compare.html", folder, facts=facts, sections=sections, has_external=has_external)
