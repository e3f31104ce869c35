"""The `evaluation` workflow: score a model against a folder's outlines."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..data.folder import Folder
from ..data.listed import listed_sides
from ..data.samples import Sample, Transform, load_sample
from ..data.split import Case, gather_cases
from ..errors import FileError, UserError, bullets
from ..evaluation.metrics import METRICS
from ..evaluation.summary import ScoredCase, headline, score_samples, summarize
from ..files import write_json, write_table
from ..hardware import reuse_freed_memory
from ..reports.pages import write_scores_page
from .model_choice import describe, load_with_model
from .outputs import results_folder
from .request import Request

logger = logging.getLogger(__name__)

_COLUMNS = ("input", "frame", "seen_as", *METRICS, "truth_px", "predicted_px")
_APART = {
    "train": ("trained_on", "Trained on, with their outlines"),
    "hidden": ("trained_on_unlabeled", "Trained on, without their outlines"),
    "val": ("validated_on", "Validated on"),
}
"""The roles that stay out of the headline, with their key in `metrics.json` and their title."""


def run(request: Request) -> Path:
    """Write `metrics.json`, `cases.csv` and the report."""
    config, found = load_with_model(request)
    folder, split, predictor, seen_as = (
        config["dataset"],
        config["split"],
        config["predictor"],
        found.model.roles,
    )
    cases = _select(folder, split, seen_as)
    reuse_freed_memory()
    with results_folder(config, "evaluation") as output_dir:
        scored = score_samples(predictor, _samples(folder, cases, predictor.preprocessing))
        main, metrics, summaries = _summarize_by_role(scored, split, seen_as)
        write_json(output_dir / "metrics.json", metrics | {"synthetic": folder.synthetic})
        write_table(output_dir / "cases.csv", _COLUMNS, (_row(item, seen_as) for item in scored))
        facts = {"Model": describe(found), "Split": split}
        write_scores_page(
            output_dir, folder=folder, facts=facts, summaries=summaries, scored=main, predictor=predictor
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
    return {"input": item.case.name, "frame": 0, "seen_as": seen_as.get(item.case.fingerprint)} | asdict(
        item.score
    )


def _select(folder: Folder, split: str, seen_as: Mapping[str, str]) -> list[Case]:
    """Return the outlined cases of a split, which the folder's lists define, or else the model's own run."""
    sides = listed_sides(folder)

    def role(case: Case) -> str | None:
        seen = seen_as.get(case.fingerprint)
        if sides is None:
            return seen
        return "hidden" if case.side == "train" and seen != "train" else case.side

    cases = [case for case in gather_cases(folder, sides) if case.masks and split in ("all", role(case))]
    if not cases:
        raise UserError(
            f"{folder.root} has no outlined image{'' if split == 'all' else f' in --split {split}'} to score."
        )
    return cases


def _samples(folder: Folder, cases: Sequence[Case], preprocessing: Transform) -> Iterator[Sample]:
    """Yield the cases, then refuse the whole set if any could not be read: a mean must not drop one."""
    problems = []
    for case in tqdm(cases, unit="image", disable=None, leave=False):
        try:
            yield load_sample(folder.root, case, preprocessing)
        except FileError as error:
            problems.append(error)
    if problems:
        raise UserError(f"Mend or remove these outlined files:{bullets(problems, limit=100)}")
