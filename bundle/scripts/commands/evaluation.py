"""The `evaluation` workflow: score a model, or another tool's masks, against a folder's outlines."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from ..config.model import config_with_model
from ..config.request import Request
from ..dataset.cases import Case, OutlineRules, Split
from ..dataset.check import DatasetOptions
from ..dataset.discovery import pair_predictions
from ..dataset.groups import describe_identity
from ..dataset.inspection import Inspection
from ..dataset.legend import class_names
from ..errors import FileError, UserError, bullets
from ..evaluation.metrics import DISTANCES_MM, METRICS, RATES
from ..evaluation.roles import APART, roles_of, select_split, set_apart
from ..evaluation.scoring import ScoredCase, score_cases, score_stored
from ..evaluation.summary import headline, summarize_in_full
from ..files import write_json, write_table
from ..formats.outlines.region import UNKNOWN
from ..output_folder import OutputOptions
from ..prediction.predictor import Predictor
from ..reports.scores_page import write_scores_page
from ..runs.history import with_history

logger = logging.getLogger(__name__)

_COLUMNS = (
    *("input", "frame", "group", "seen_as", *METRICS, "truth_px", "predicted_px"),
    *(*RATES, *DISTANCES_MM, "scanner", "confidence", "outcome", "presence"),
)
_NO_OVERLAP = (
    "No image is known from training. Other images of its patients are recognised only by ID or subfolder."
)
_NO_MASK = "it has no mask in --pred_dir. Name one after it; an empty one if the tool found nothing."


@dataclass(frozen=True, kw_only=True)
class _Options:
    device: torch.device
    split: str = "all"
    pred_dir: Path | None = None


def run(request: Request) -> Path:
    """Write `metrics.json`, `cases.csv` and the report."""
    if request.sets("pred_dir") and request.sets("model"):
        raise UserError("--model and --pred_dir both say what to score. Give only one.")
    config, found = (request.config(), None) if request.sets("pred_dir") else config_with_model(request)
    options, dataset = config.read(_Options), config.read(DatasetOptions)
    dataset = replace(dataset, model_legend=found.model.legend) if found else dataset
    output = config.read(OutputOptions)
    dataset = with_history(dataset, output.folder("evaluation"))
    folder, split = dataset.folder, options.split
    with output.claimed("evaluation") as output_dir:
        inspection = dataset.inspect()
        seen_as = roles_of(inspection, found.model) if found else {}
        chosen = _checked_split(inspection, select_split(inspection, split, seen_as), dataset.rules, split)
        if found:
            scored = score_cases(
                Predictor.of(found.model, options.device, threaded=True), chosen, chosen.cases
            )
        else:
            scored = _score_masks(inspection, chosen, Path(options.pred_dir or ""), dataset.mask_suffix)
        classes = found.model.classes if found else class_names(chosen.rules.legend)
        main, apart = set_apart(scored, split, seen_as)
        summary = summarize_in_full(main, classes)
        metrics = summary | {APART[role][0]: part for role, part in apart.items()}
        write_json(output_dir / "metrics.json", metrics | {"synthetic": folder.synthetic})
        write_table(output_dir / "cases.csv", _COLUMNS, (_row(item, seen_as) for item in scored))
        title = split.capitalize() if split != "all" else "Unseen" if found else "All"
        summaries = {title: summary} | {APART[role][1]: part for role, part in apart.items()}
        facts: dict[str, object] = {"Model": found} if found else {"Masks": options.pred_dir}
        facts |= {"Images": f"{len(chosen.cases)} outlined files in {folder.root}, with --split {split}"}
        facts |= {"Patients": describe_identity(chosen.cases)} | ({} if seen_as else {"Overlap": _NO_OVERLAP})
        write_scores_page(
            output_dir, folder=folder, split=chosen, facts=facts, scored=main, summaries=summaries
        )
    for title, summary in summaries.items():
        logger.info("%s%s: %s", title, " (synthetic)" if folder.synthetic else "", headline(summary))
    logger.info("Report: %s", output_dir / "report.html")
    return output_dir


def _checked_split(inspection: Inspection, cases: Sequence[Case], rules: OutlineRules, split: str) -> Split:
    rules = inspection.read_outlines(cases, rules)
    inspection.announce()  # A mean must not drop a case that cannot be read.
    if not (cases := [case for case in cases if not inspection.is_ignored(case)]):
        part = "" if split == "all" else f" in --split {split}"
        advice = "" if any(case.masks for case in inspection.cases) else f" {inspection.pairing_advice}"
        raise UserError(f"{inspection.folder.root} has no outlined image{part} to score.{advice}")
    return Split(root=inspection.folder.root, cases=tuple(cases), rules=rules)


def _score_masks(inspection: Inspection, chosen: Split, pred_dir: Path, mask_suffix: str) -> list[ScoredCase]:
    paired = pair_predictions(inspection.folder, pred_dir, mask_suffix)
    # `inference` writes one mask for all the copies of a scan.
    by_pixels = {
        case.pixels_fingerprint: own for case in inspection.cases if (own := paired.images[case.name])
    }
    cases = tuple(
        replace(c, masks=paired.images[c.name] or by_pixels.get(c.pixels_fingerprint, ()))
        for c in chosen.cases
    )
    for problem in (*paired.problems, *(FileError(case.name, _NO_MASK) for case in cases if not case.masks)):
        inspection.refuse(problem)
    # A frame that a tool left blank is its answer, and a thin ring is its mistake.
    rules = replace(chosen.rules, empty_frames="background", contours=chosen.rules.contours or "keep")
    # Only the truth can ignore pixels: a tool's white is its lesion.
    rules = replace(rules, legend={label: n for label, n in rules.legend.items() if n != UNKNOWN})
    predictions = replace(chosen, cases=cases, rules=inspection.read_outlines(cases, rules, is_truth=False))
    if inspection.problems:
        raise UserError(f"Mend these in {pred_dir}:{bullets(inspection.problems)}")
    return score_stored(chosen, predictions)


def _row(item: ScoredCase, seen_as: Mapping[str, str]) -> dict[str, Any]:
    case, frame = item.case, item.frames[0] if len(item.frames) == 1 else None
    row = {"input": case.name, "frame": frame, "group": case.group, "seen_as": seen_as.get(case.fingerprint)}
    return row | vars(item) | vars(item.score) | item.score.means
