"""The `evaluation` workflow: score a model against a folder's outlines."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..data.cases import ROLES, Case, Split
from ..data.groups import describe_identity
from ..data.inspection import Inspection
from ..data.samples import load_sample
from ..errors import UserError
from ..evaluation.metrics import METRICS
from ..evaluation.summary import ScoredCase, headline, score_samples, summarize
from ..files import write_json, write_table
from ..hardware import reuse_freed_memory
from ..reports.pages import write_scores_page
from .model_choice import describe, load_with_model
from .outputs import results_folder
from .request import Request

logger = logging.getLogger(__name__)

_COLUMNS = ("input", "frame", "group", "seen_as", *METRICS, "truth_px", "predicted_px")
_APART = {
    "train": ("trained_on", "Trained on, with their outlines"),
    "hidden": ("trained_on_unlabeled", "Trained on, without their outlines"),
    "val": ("validated_on", "Validated on"),
}
"""The roles that stay out of the headline, with their key in `metrics.json` and their title."""


def run(request: Request) -> Path:
    """Write `metrics.json`, `cases.csv` and the report."""
    config, found = load_with_model(request)
    folder, split, predictor = config["dataset"], config["split"], config["predictor"]
    reuse_freed_memory()
    with results_folder(config, "evaluation") as output_dir:
        inspection: Inspection = config["inspection"]
        seen_as = _roles(inspection.cases, found.model.roles)
        cases = _select(inspection, split, seen_as)
        rules = inspection.read_outlines(cases, config["rules"])
        inspection.announce()  # A mean must not drop a case that cannot be read.
        if not cases:
            part = "" if split == "all" else f" in --split {split}"
            raise UserError(f"{folder.root} has no outlined image{part} to score.")
        chosen = Split(root=folder.root, cases=tuple(cases), rules=rules)
        progress = tqdm(cases, unit="file", disable=None, leave=False)
        scored = score_samples(predictor, (load_sample(chosen, c, predictor.preprocessing) for c in progress))
        main, metrics, summaries = _summarize_by_role(scored, split, seen_as)
        write_json(output_dir / "metrics.json", metrics | {"synthetic": folder.synthetic})
        write_table(output_dir / "cases.csv", _COLUMNS, (_row(item, seen_as) for item in scored))
        facts = {"Model": describe(found), "Split": split, "Patients": describe_identity(cases)}
        write_scores_page(
            output_dir,
            folder=folder,
            split=chosen,
            facts=facts,
            summaries=summaries,
            scored=main,
            predictor=predictor,
        )
    for title, summary in summaries.items():
        logger.info("%s%s: %s", title, " (synthetic)" if folder.synthetic else "", headline(summary))
    logger.info("Report: %s", output_dir / "report.html")
    return output_dir


def _summarize_by_role(
    scored: Sequence[ScoredCase], split: str, seen_as: Mapping[str, str]
) -> tuple[list[ScoredCase], dict[str, Any], dict[str, Any]]:
    """Return the headline's cases, the content of `metrics.json`, and every summary by its title."""
    # Asking for the hidden or the validation outlines by name is asking for their score.
    apart = {role: names for role, names in _APART.items() if role == "train" or role != split}
    main = [item for item in scored if seen_as.get(item.case.fingerprint) not in apart]
    metrics = summarize(main)
    summaries = {"Unseen" if split == "all" else split.capitalize(): dict(metrics)} if main else {}
    for role, (key, title) in apart.items():
        if part := [item for item in scored if seen_as.get(item.case.fingerprint) == role]:
            metrics[key] = summaries[title] = summarize(part)
    return main, metrics, summaries


def _row(item: ScoredCase, seen_as: Mapping[str, str]) -> dict[str, Any]:
    case, frame = item.case, item.frames[0] if len(item.frames) == 1 else None
    row = {"input": case.name, "frame": frame, "group": case.group, "seen_as": seen_as.get(case.fingerprint)}
    return row | asdict(item.score)


def _roles(cases: Sequence[Case], known: Mapping[str, str]) -> dict[str, str]:
    """Give an image that the model never met the closest role of its patient's or its look-alikes."""
    met = [case for case in cases if case.fingerprint in known]
    met.sort(key=lambda case: ROLES.index(known[case.fingerprint]), reverse=True)
    by_group = {case.group: known[case.fingerprint] for case in met}
    return {case.fingerprint: by_group[case.group] for case in cases if case.group in by_group} | dict(known)


def _select(inspection: Inspection, split: str, seen_as: Mapping[str, str]) -> list[Case]:
    """Return the outlined cases of a split, which the folder's lists define, or else the model's own run."""

    def role(case: Case) -> str | None:
        seen = seen_as.get(case.fingerprint)
        if not inspection.folder.has_sides:
            return seen
        return "hidden" if case.side == "train" and seen != "train" else case.side

    return [case for case in inspection.cases if case.masks and split in ("all", role(case))]
