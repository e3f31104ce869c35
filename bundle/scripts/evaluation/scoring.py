"""Scoring cases, by a model or by the masks that another tool made."""

import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from tqdm import tqdm

from ..data.cases import Case, Split
from ..data.samples import Outlined, Prepared, Sample, load_sample, read_truth
from ..formats.kinds import open_scan
from ..inference.prediction import Prediction
from ..inference.predictor import Predictor
from .metrics import Score, score_mask


@dataclass(frozen=True, kw_only=True)
class ScoredCase:
    """A case and how a segmenter did on its labelled frames.

    Attributes:
        pixel_mm2: The area of a pixel, if it is known.
        shown: The frame with the most in it, and its predicted mask, compressed; for pictures.
        truth_key: A checksum of the outlines.
        confidence: The model's, as a mean over the frames.
    """

    case: Case
    frames: list[int]
    score: Score
    scanner: str = ""
    pixel_mm2: float | None = None
    shown: tuple[int, bytes] = (0, b"")
    truth_key: int = 0
    confidence: float | None = None

    def shown_mask(self, shape: Sequence[int]) -> np.ndarray:
        """Return the predicted class numbers of the shown frame."""
        return np.frombuffer(zlib.decompress(self.shown[1]), dtype=np.uint8).reshape(shape)


def predict_samples(
    predictor: Predictor, samples: Iterable[Sample]
) -> Iterator[tuple[Sample, list[Prediction]]]:
    """Yield each sample with a prediction for each of its frames, holding only a few in memory at a time."""
    waiting: deque[Sample] = deque()

    def items() -> Iterator[Prepared]:
        for sample in samples:
            waiting.append(sample)
            yield from sample.prepared

    found = predictor.predict(items())
    for first in found:
        sample = waiting.popleft()
        yield sample, [first, *islice(found, len(sample.frames) - 1)]


def score_samples(predictor: Predictor, samples: Iterable[Sample]) -> list[ScoredCase]:
    """Score a model on each file once, over all its labelled frames."""
    return [
        replace(
            _scored(sample, np.stack([item.mask for item in found])),
            confidence=float(np.mean([item.confidence for item in found])),
        )
        for sample, found in predict_samples(predictor, samples)
    ]


def score_cases(predictor: Predictor, split: Split, cases: Sequence[Case]) -> list[ScoredCase]:
    """Score a model on outlined cases, decoding each as it is needed."""
    progress = tqdm(cases, unit="file", disable=None, leave=False)
    return score_samples(predictor, (load_sample(split, case, predictor.preprocessing) for case in progress))


def score_stored(truths: Split, predictions: Split) -> list[ScoredCase]:
    """Score masks on disk. The two splits hold the same images, each with its own outlines."""
    scored = []
    for case, predicted in zip(truths.cases, predictions.cases, strict=True):
        scan = open_scan(truths.root / case.name)
        outlined, masks = read_truth(truths, case, scan), predictions.rules.read(truths.root, predicted, scan)
        scored.append(_scored(outlined, np.stack([masks[frame] for frame in outlined.frames])))
    return scored


def _scored(outlined: Outlined, masks: np.ndarray) -> ScoredCase:
    spacing = outlined.spacing_mm
    fullest = int(np.count_nonzero(outlined.truth if outlined.truth.any() else masks, axis=(1, 2)).argmax())
    return ScoredCase(
        case=outlined.case,
        frames=outlined.frames,
        score=score_mask(
            masks, outlined.truth, spacing_mm=spacing, slices=outlined.frames if outlined.is_volume else None
        ),
        scanner=outlined.scanner,
        pixel_mm2=spacing[0] * spacing[1] if spacing else None,
        truth_key=zlib.crc32(outlined.truth.tobytes()),
        shown=(outlined.frames[fullest], zlib.compress(masks[fullest].tobytes(), 1)),
    )
