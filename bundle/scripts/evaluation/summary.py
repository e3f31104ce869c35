"""The means and intervals of `metrics.json`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import stats

from .. import randomness
from .metrics import DISTANCES_MM, METRICS, RATES
from .scoring import ScoredCase

Estimate = dict[str, float | None]
"""`mean`, and the 95% interval from `ci_low` to `ci_high`. What cannot be measured is `None`."""

_RESAMPLES = 2000
_SIZE_BANDS = 3


def summarize(scored: Sequence[ScoredCase]) -> dict[str, Any]:
    """Return each metric's mean over the cases with a lesion, misses included, and the false alarms."""
    lesions = [item for item in scored if item.score.truth_px]
    alarms = [item.score.predicted_px > 0 for item in scored if not item.score.truth_px]
    return {
        "cases": len(lesions),
        **_metric_estimates([(item.case.group, item.score.means) for item in lesions]),
        "patients": len({item.case.group for item in lesions}),
        "misses": sum(item.score.means["dice"] == 0 for item in lesions),
        "empty_cases": len(alarms),
        "false_alarm_rate": float(np.mean(alarms)) if alarms else None,
        "false_alarms": _rate([item for item in scored if not item.score.truth_px], "found"),
        "missed": _rate(lesions, "none"),
        "found": _rate(lesions, "found"),
        "withheld": _rate(scored, "withheld"),
        "presence_auroc": _auroc(*presences(scored)),
    }


def summarize_in_full(scored: Sequence[ScoredCase], classes: Sequence[str]) -> dict[str, Any]:
    """Add the scores by class, scanner and lesion size, and the agreement on size."""
    by_class, by_scanner = defaultdict(list), defaultdict(list)
    for item in scored:
        by_scanner[item.scanner or "unknown"].append(item)
        for number, scores in item.score.by_class.items():
            by_class[number].append((item.case.group, scores))
    return summarize(scored) | {
        "by_class": {
            classes[number] if number < len(classes) else f"class {number}": {
                "cases": len(rows),
                "patients": len({group for group, _ in rows}),
                **_metric_estimates(rows),
            }
            for number, rows in sorted(by_class.items())
        },
        "by_scanner": {name: summarize(part) for name, part in sorted(by_scanner.items())},
        "by_size": _by_size(scored),
        "size_agreement": _agreement(*lesion_areas(scored)[1:]),
        "long_axis_agreement": _agreement(*long_axes(scored)),
    }


def lesion_areas(scored: Sequence[ScoredCase]) -> tuple[list[ScoredCase], np.ndarray, str]:
    """Return the cases with a lesion, their (N, 2) true and predicted area per frame, and its unit."""
    lesions = [item for item in scored if item.score.truth_px]
    in_mm = all(item.pixel_mm2 for item in lesions)
    areas = [
        np.array([item.score.truth_px, item.score.predicted_px])
        * ((in_mm and item.pixel_mm2) or 1)
        / len(item.frames)
        for item in lesions
    ]
    return lesions, np.reshape(areas, (-1, 2)), "mm²" if in_mm and lesions else "px"


def long_axes(scored: Sequence[ScoredCase]) -> tuple[np.ndarray, str]:
    """Return the (N, 2) true and predicted long axes of the lesions that are `found`, and their unit."""
    measured = [item for item in scored if item.long_axes_px and item.outcome == "found"]
    unit = "mm" if measured and all(item.long_axes_mm for item in measured) else "px"
    return np.reshape([getattr(item, f"long_axes_{unit}") for item in measured], (-1, 2)), unit


def presences(scored: Sequence[ScoredCase]) -> list[np.ndarray]:
    """Return the presence of the cases with a lesion, and of the normal ones."""
    known = [item for item in scored if item.presence is not None]
    return [np.array([i.presence for i in known if bool(i.score.truth_px) == kind]) for kind in (True, False)]


def estimate(values: np.ndarray, groups: Iterable[str]) -> list[Estimate]:
    """Estimate the mean of each column of (N, K) values, by resampling whole groups of rows."""
    indices = np.unique(list(groups), return_inverse=True)[1]
    means = values.mean(0).tolist() if len(values) else [None] * values.shape[1]
    bounds: Sequence[Sequence[float | None]] = [(None, None)] * values.shape[1]
    if indices.any():  # One group has no spread to measure.
        sizes, rng = np.bincount(indices), randomness.stream(0, "bootstrap")
        totals = np.stack([np.bincount(indices, column) for column in values.T], axis=1)
        draws = (rng.integers(len(sizes), size=(100, len(sizes))) for _ in range(_RESAMPLES // 100))
        resampled = np.concatenate([totals[drawn].sum(1) / sizes[drawn].sum(1)[:, None] for drawn in draws])
        bounds = np.percentile(resampled, [2.5, 97.5], axis=0).T.tolist()
    return [
        {"mean": mean, "ci_low": low, "ci_high": high}
        for mean, (low, high) in zip(means, bounds, strict=True)
    ]


def headline(summary: Mapping[str, Any]) -> str:
    """Describe a summary in a line."""
    if not summary["cases"]:
        return "no case with a lesion, so accuracy was not measured."
    dice = summary["dice"]
    interval = (
        "" if dice["ci_low"] is None else f" (95% interval {dice['ci_low']:.3f} to {dice['ci_high']:.3f})"
    )
    rates = {"Normals found": "false_alarms", "Lesions called none": "missed", "Withheld": "withheld"}
    shares = ((title, summary.get(name, {}).get("mean")) for title, name in rates.items())
    outcomes = "".join(f" {title}: {share:.0%}." for title, share in shares if share is not None)
    cases = f"cases: {summary['cases']}, with no overlap: {summary['misses']}"
    return f"Dice {dice['mean']:.3f}{interval}; {cases}.{outcomes}"


def _metric_estimates(rows: Sequence[tuple[str, Mapping[str, float]]]) -> dict[str, Estimate]:
    in_mm = bool(rows) and all(DISTANCES_MM[0] in scores for _, scores in rows)
    names = (*METRICS, *RATES, *(DISTANCES_MM if in_mm else ()))
    values = np.reshape([[scores[name] for name in names] for _, scores in rows], (-1, len(names)))
    return dict(zip(names, estimate(values, (group for group, _ in rows)), strict=True))


def _by_size(scored: Sequence[ScoredCase]) -> dict[str, Any]:
    """Cut the lesions into thirds by their true area."""
    lesions, areas, unit = lesion_areas(scored)
    bands = np.array_split(areas[:, 0].argsort(), _SIZE_BANDS) if len(lesions) >= _SIZE_BANDS else []
    return {
        f"{name}: {areas[band[0], 0]:,.0f} to {areas[band[-1], 0]:,.0f} {unit}": summarize(
            [lesions[i] for i in band]
        )
        for name, band in zip(("Small", "Medium", "Large"), bands, strict=False)
    }


def _rate(cases: Sequence[ScoredCase], outcome: str) -> Estimate:
    """Return the share with an outcome. Wilson's interval widens a bootstrap's that is too sure."""
    hits = np.array([item.outcome == outcome for item in cases], dtype=float)
    (rate,) = estimate(hits[:, None], (item.case.group for item in cases))
    if not len(hits):
        return rate
    ends = [*stats.binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson"), *rate.values()]
    known = [float(end) for end in ends if end is not None]
    return rate | {"ci_low": min(known), "ci_high": max(known)}


def _auroc(lesions: np.ndarray, normals: np.ndarray) -> float | None:
    pairs = len(lesions) * len(normals)
    return float(stats.mannwhitneyu(lesions, normals).statistic / pairs) if pairs else None


def _agreement(sizes: np.ndarray, unit: str) -> dict[str, Any] | None:
    """Bland and Altman's bias and 95% limits of agreement, for predicted minus true size."""
    if len(sizes) < 2:
        return None
    errors = sizes[:, 1] - sizes[:, 0]
    bias, reach = float(errors.mean()), 1.96 * float(errors.std(ddof=1))
    return {"unit": unit, "bias": bias, "low": bias - reach, "high": bias + reach}
