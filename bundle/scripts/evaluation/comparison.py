"""The table of `compare`: runs pooled over their seeds and folds, and paired with their baseline."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .metrics import METRICS, RATES
from .scoring import ScoredCase
from .summary import Estimate, estimate

_ENDINGS = {"mean": "", "ci_low": "_ci_low", "ci_high": "_ci_high"}
_ESTIMATED = (*METRICS, *RATES, "gain", *(f"external_{name}" for name in (*METRICS, "gain")))
COLUMNS = (
    *(
        "recipe",
        "network",
        "labeled_ratio",
        "outlines",
        "runs",
        "steps",
        "seconds",
        "cases",
        "dice_sd",
        "baseline",
    ),
    *(name + ending for name in _ESTIMATED for ending in _ENDINGS.values()),
)

_ByCase = dict[tuple[str, str], dict[str, float]]


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One finished run.

    Attributes:
        network: Names the network that validation chose.
        architecture: Tells that network, at its input size, from any other.
        labels_only: Whether its one loss was that on the outlines.
        outlines: Its labelled training frames.
        seconds: The time of its steps, without validation.
    """

    recipe: str
    network: str
    architecture: str
    labels_only: bool
    labeled_ratio: float | None
    seed: int
    outlines: int
    steps: int
    seconds: float
    test: Sequence[ScoredCase]
    external: Sequence[ScoredCase]


def tabulate(trials: Sequence[Trial]) -> list[dict[str, Any]]:
    """Return a row for each ratio and recipe. Each case counts once, by its mean over the runs."""
    cells = defaultdict(list)
    for trial in trials:
        cells[trial.labeled_ratio, trial.recipe].append(trial)
    rows = []
    for (ratio, _), runs in cells.items():
        twins = (
            others
            for (their_ratio, _), others in cells.items()
            if their_ratio == ratio
            and others[0].labels_only
            and others[0].architecture == runs[0].architecture
        )
        baseline = next(twins, [])
        rows.append(_row(runs, [] if baseline is runs else baseline))
    return rows


def flattened(row: Mapping[str, Any]) -> dict[str, Any]:
    """Spread a row's estimates over `COLUMNS`."""
    spread = {name + end: row[name][part] for name in _ESTIMATED for part, end in _ENDINGS.items()}
    return {**row, **spread}


def _row(runs: Sequence[Trial], baseline: Sequence[Trial]) -> dict[str, Any]:
    first, seeds = runs[0], {run.seed for run in runs}
    per_seed = [_by_case(run.test for run in runs if run.seed == seed) for seed in seeds]
    dice = [statistics.fmean(case["dice"] for case in cases.values()) for cases in per_seed if cases]
    row = {name: getattr(first, name) for name in ("recipe", "labeled_ratio")}
    row |= {
        name: round(statistics.fmean(getattr(run, name) for run in runs))
        for name in ("outlines", "steps", "seconds")
    }
    row |= {
        "runs": len(runs),
        "cases": len(per_seed[0]),
        "baseline": baseline[0].recipe if baseline else None,
    }
    row["network"] = " or ".join(dict.fromkeys(run.network for run in runs))
    row["dice_sd"] = statistics.stdev(dice) if len(dice) > 1 else None
    for part, prefix in (("test", ""), ("external", "external_")):
        own, other = (_by_case(getattr(run, part) for run in side) for side in (runs, baseline))
        gains = {case: {"gain": own[case]["dice"] - other[case]["dice"]} for case in own if case in other}
        found = _estimates(own, (*METRICS, *RATES)) | _estimates(gains, ("gain",))
        row |= {prefix + name: value for name, value in found.items()}
    return row


def _by_case(runs: Iterable[Sequence[ScoredCase]]) -> _ByCase:
    scores = defaultdict(list)
    for item in (item for scored in runs for item in scored if item.score.truth_px):
        scores[item.case.group, item.case.name].append(item.score.means)
    return {
        case: {name: statistics.fmean(one[name] for one in own) for name in own[0]}
        for case, own in scores.items()
    }


def _estimates(cases: _ByCase, names: Sequence[str]) -> dict[str, Estimate]:
    values = np.reshape([[scores[name] for name in names] for scores in cases.values()], (-1, len(names)))
    return dict(zip(names, estimate(values, (group for group, _ in cases)), strict=True))
