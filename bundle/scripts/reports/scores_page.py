"""The validation report of `training` and `evaluation`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from ... import __version__
from ..dataset.cases import Split
from ..dataset.folder import Folder
from ..dataset.groups import ENOUGH_PATIENTS
from ..errors import FileError
from ..evaluation.scoring import ScoredCase
from ..evaluation.summary import lesion_areas, long_axes, presences
from ..formats.kinds import open_scan
from . import figures
from .overlays import comparison_uri
from .pages import Picture, frame_name, write_page

_ROW = 4
_CASES_FOR_A_PLOT = 5


def write_scores_page(
    output_dir: Path,
    *,
    folder: Folder,
    split: Split,
    facts: Mapping[str, object],
    scored: Sequence[ScoredCase],
    summaries: Mapping[str, Mapping[str, Any]],
    curves: Mapping[str, Sequence[tuple[int, float]]] | None = None,
) -> None:
    """Write the page.

    Args:
        output_dir: Gains `report.html`.
        folder: The input.
        split: Says how to read the cases' outlines.
        facts: What the scores rest on.
        scored: The cases of the headline.
        summaries: Their summary in full and then any others, by title.
        curves: A training run's.
    """
    main = next(iter(summaries.values()))
    lesions, areas, _ = lesion_areas(scored)
    plots = {}
    if len(lesions) >= _CASES_FOR_A_PLOT:
        plots["IoU of each case"] = figures.iou_histogram([item.score.means["iou"] for item in lesions])
        plots["Agreement on area (Bland-Altman)"] = figures.bland_altman(
            areas, main["size_agreement"], "area"
        )
    if len(axes := long_axes(scored)[0]) >= _CASES_FOR_A_PLOT:
        plots["Agreement on the long axis"] = figures.bland_altman(
            axes, main["long_axis_agreement"], "long axis"
        )
    with_lesion, normal = presences(scored)
    if min(len(with_lesion), len(normal)) >= _CASES_FOR_A_PLOT:
        plots["The trade-off between the two errors"] = figures.trade_off(with_lesion, normal, main)
    if curves:
        plots["Learning curves"] = figures.learning_curves(curves)
    write_page(
        output_dir,
        "scores.html",
        folder,
        facts={**facts, "Made": f"{date.today()}, by SonoSwitch {__version__}"},
        main=main,
        summaries=summaries,
        enough=ENOUGH_PATIENTS,
        plots=plots,
        galleries={title: list(_pictures(split, row)) for title, row in _examples(scored).items()},
    )


def _examples(scored: Sequence[ScoredCase]) -> dict[str, list[ScoredCase]]:
    ranked = sorted(
        (item for item in scored if item.score.truth_px), key=lambda item: item.score.means["dice"]
    )
    alarms = [item for item in scored if item.outcome == "found" and not item.score.truth_px]
    alarms.sort(key=lambda item: -item.score.predicted_px)
    missed = [item for item in ranked if item.outcome == "none"]
    count = min(_ROW, len(ranked) // 3)
    middle = (len(ranked) - count) // 2
    rows = {"Worst": ranked[:count], "Median": ranked[middle : middle + count], "Best": ranked[-count:]}
    return (rows if count else {"All": ranked}) | {
        "False alarms": alarms[:_ROW],
        "Lesions called none": missed[:_ROW],
    }


def _pictures(split: Split, items: Sequence[ScoredCase]) -> Iterator[Picture]:
    for item, (index, mask) in ((item, item.shown) for item in items if item.shown):
        with suppress(FileError):  # A file may have moved during a long run.
            scan = open_scan(split.root / item.case.name)
            truth = split.rules.read(split.root, item.case, scan)[index]
            note = f"Dice {item.score.means['dice']:.2f}" if item.score.truth_px else "no true lesion"
            uri = comparison_uri(next(scan.frames([index])), mask.unpack(), truth)
            yield frame_name(item.case.name, index, scan.count), f"{note}, {item.outcome}", uri
