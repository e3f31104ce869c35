"""Scoring cases, by a model or by the masks that another tool made."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from tqdm import tqdm

from ..dataset.cases import Case, Split
from ..dataset.outlined import Outlined, read_truth
from ..formats.calibration import Spacing
from ..formats.kinds import open_scan
from ..formats.masks import PackedMask
from ..formats.measurements import find_lesions
from ..formats.outlines.region import UNKNOWN
from ..prediction.predictor import Predictor, PreparedScan
from ..prediction.result import ScanResult
from ..transforms.loading import Transform
from .metrics import Score, score_mask


@dataclass(frozen=True, kw_only=True)
class Sample(Outlined):
    """An outlined case, with the network's input for each labelled frame."""

    prepared: PreparedScan


@dataclass(frozen=True, kw_only=True)
class ScoredCase:
    """A case and how a segmenter did on its labelled frames.

    Attributes:
        pixel_mm2: The area of a pixel, if it is known.
        shown: The frame with the most in it, and its predicted mask; for pictures.
        truth_key: A checksum of the outlines.
        confidence: The model's, as a mean over the frames.
        outcome: `found`, `none` or `withheld`. For another tool's masks, whether they mark anything.
        long_axes_px: The true and the predicted long axis of the largest lesion on the shown frame.
    """

    case: Case
    frames: list[int]
    score: Score
    scanner: str = ""
    pixel_mm2: float | None = None
    shown: tuple[int, PackedMask] | None = None
    truth_key: int = 0
    confidence: float | None = None
    presence: float | None = None
    outcome: str = ""
    long_axes_px: tuple[float, float] | None = None
    long_axes_mm: tuple[float, float] | None = None


def load_sample(split: Split, case: Case, preprocessing: Transform) -> Sample:
    """Decode an outlined case, or raise `FileError`. Each outlined frame of a cine counts as a still."""
    scan = open_scan(split.root / case.name)
    outlined = read_truth(split, case, scan)
    return Sample(**vars(outlined), prepared=PreparedScan.of(scan, preprocessing, outlined.frames).kept())


def examine_samples(predictor: Predictor, samples: Iterable[Sample]) -> Iterator[tuple[Sample, ScanResult]]:
    """Yield each sample with its result, holding only a few in memory at a time."""
    waiting: dict[object, Sample] = {}
    scans = (waiting.setdefault(sample.prepared.scan, sample).prepared for sample in samples)
    return ((waiting.pop(result.scan), result) for result in predictor.examine_all(scans))


def score_samples(predictor: Predictor, samples: Iterable[Sample]) -> list[ScoredCase]:
    """Score a model on each file once, over all its labelled frames."""
    return [
        replace(
            _scored(sample, result.masks, result.outcome),
            confidence=float(np.mean([frame.confidence or 0 for frame in result.frames])),
            presence=result.presence,
        )
        for sample, result in examine_samples(predictor, samples)
    ]


def score_cases(predictor: Predictor, split: Split, cases: Sequence[Case]) -> list[ScoredCase]:
    """Score a model on outlined cases, decoding each as it is needed."""
    progress = tqdm(cases, unit="file", disable=None, leave=False)
    return score_samples(predictor, (_as_in_inference(predictor, split, case) for case in progress))


def _as_in_inference(predictor: Predictor, split: Split, case: Case) -> Sample:
    outlined = read_truth(split, case, scan := open_scan(split.root / case.name))
    return Sample(**vars(outlined), prepared=predictor.prepare(scan, outlined.frames))


def score_stored(truths: Split, predictions: Split) -> list[ScoredCase]:
    """Score masks on disk. The two splits hold the same images, each with its own outlines."""
    scored = []
    for case, predicted in zip(truths.cases, predictions.cases, strict=True):
        scan = open_scan(truths.root / case.name)
        outlined, masks = read_truth(truths, case, scan), predictions.rules.read(truths.root, predicted, scan)
        scored.append(_scored(outlined, np.stack([masks[frame] for frame in outlined.frames])))
    return scored


def _scored(outlined: Outlined, masks: np.ndarray, outcome: str = "found") -> ScoredCase:
    spacing, truth = outlined.spacing_mm, outlined.truth.clip(min=0)
    counted = masks.clip(min=0) * (outlined.truth != UNKNOWN)
    if outcome == "found" and not (masks if truth.any() else counted).any():
        outcome = "none"  # A mark on ignored pixels is no false alarm.
    fullest = int(np.count_nonzero(truth if truth.any() else masks, axis=(1, 2)).argmax())
    return ScoredCase(
        case=outlined.case,
        frames=outlined.frames,
        score=score_mask(
            masks, outlined.truth, spacing_mm=spacing, slices=outlined.frames if outlined.is_volume else None
        ),
        scanner=outlined.scanner,
        pixel_mm2=spacing[0] * spacing[1] if spacing else None,
        truth_key=zlib.crc32(outlined.truth.tobytes()),
        shown=(outlined.frames[fullest], PackedMask(masks[fullest])),
        outcome=outcome,
        **_long_axes(truth[fullest], counted[fullest], spacing),
    )


def _long_axes(truth: np.ndarray, predicted: np.ndarray, spacing: Spacing | None) -> dict[str, Any]:
    pair = [
        lesions[0].measures
        for mask in (truth, predicted)
        if (lesions := find_lesions(mask, lambda _: spacing))
    ]
    units = ("px", "mm")[: 1 + bool(spacing)] if len(pair) == 2 else ()
    return {f"long_axes_{unit}": tuple(own[f"long_axis_{unit}"] for own in pair) for unit in units}
