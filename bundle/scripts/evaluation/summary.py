"""Scoring a set of cases, and the means and intervals of `metrics.json`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, tee
from typing import Any

import numpy as np

from .. import randomness
from ..data.cases import Case
from ..data.samples import Sample
from ..inference.predictor import Predictor
from .metrics import METRICS, Score, score_mask

_RESAMPLES = 2000


@dataclass(frozen=True)
class ScoredCase:
    """A case and how the model did on its labelled frames."""

    case: Case
    frames: list[int]
    score: Score


def predict_samples(predictor: Predictor, samples: Iterable[Sample]) -> Iterator[tuple[Sample, np.ndarray]]:
    """Yield each sample with its (frames, H, W) masks, holding only a few in memory at a time."""
    ahead, behind = tee(samples)
    masks = predictor.predict(item for sample in ahead for item in sample.prepared)
    return ((sample, np.stack(list(islice(masks, len(sample.frames))))) for sample in behind)


def score_samples(predictor: Predictor, samples: Iterable[Sample]) -> list[ScoredCase]:
    """Score each file once, over all its labelled frames."""
    return [
        ScoredCase(sample.case, sample.frames, score_mask(masks, sample.truth, sample.frames))
        for sample, masks in predict_samples(predictor, samples)
    ]


def summarize(scored: Sequence[ScoredCase]) -> dict[str, Any]:
    """Return each metric's mean over the cases with a lesion, misses included, and the false alarms.

    The 95% intervals come from resampling groups of cases. What cannot be measured is `None`.
    """
    lesions = [item for item in scored if item.score.truth_px]
    alarms = [item.score.predicted_px > 0 for item in scored if not item.score.truth_px]
    groups = np.unique([item.case.group for item in lesions], return_inverse=True)[1]
    return {
        "cases": len(lesions),
        **{name: _estimate([getattr(item.score, name) for item in lesions], groups) for name in METRICS},
        "misses": sum(item.score.dice == 0 for item in lesions),
        "empty_cases": len(alarms),
        "false_alarm_rate": float(np.mean(alarms)) if alarms else None,
    }


def headline(summary: dict[str, Any]) -> str:
    """Describe a summary in one sentence."""
    if not summary["cases"]:
        return "no case with a lesion, so accuracy was not measured."
    dice = summary["dice"]
    interval = (
        "" if dice["ci_low"] is None else f" (95% interval {dice['ci_low']:.3f} to {dice['ci_high']:.3f})"
    )
    return f"Dice {dice['mean']:.3f}{interval}; cases: {summary['cases']}, missed: {summary['misses']}."


def _estimate(values: Sequence[float], groups: np.ndarray) -> dict[str, float | None]:
    estimate = {"mean": float(np.mean(values)) if values else None, "ci_low": None, "ci_high": None}
    if groups.any():  # One group has no spread to measure.
        totals, sizes = np.bincount(groups, values), np.bincount(groups)
        rng = randomness.stream(0, "bootstrap")
        draws = (rng.integers(len(sizes), size=len(sizes)) for _ in range(_RESAMPLES))
        means = [totals[drawn].sum() / sizes[drawn].sum() for drawn in draws]
        estimate["ci_low"], estimate["ci_high"] = np.percentile(means, [2.5, 97.5]).tolist()
    return estimate
