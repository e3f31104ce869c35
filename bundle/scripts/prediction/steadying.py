"""Averaging what the network says of neighbouring frames, along their motion, and filling in between."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise, repeat

import cv2
import numpy as np

from .key_frames import Glance, excess
from .motion import Match, register, warped

_REACH_KEYS, _SPREAD_KEYS = 6, 4.0
_CHANGE_SCALE, _DEFORMATION_SCALE = 0.2, 0.02
_MIN_WEIGHT = 0.02


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """What is believed of one frame.

    Attributes:
        scores: (classes, h, w) logits, on a grid that spans the frame.
        is_alone: Whether this is the network's own word, since no neighbour is alike.
    """

    glance: Glance
    scores: np.ndarray
    presence: float
    confidence: float
    is_alone: bool = False


def steadied(keys: Iterable[tuple[Estimate, Sequence[Glance]]]) -> Iterator[Estimate]:
    """Turn key frames, each with the frames since the last, into an estimate for every frame.

    Only a few keys are held at a time.
    """
    window: deque[tuple[Estimate, Sequence[Glance]] | None] = deque(
        [None] * 2 * _REACH_KEYS, maxlen=2 * _REACH_KEYS + 1
    )
    last: Estimate | None = None
    for newest in chain(keys, repeat(None, _REACH_KEYS)):
        window.append(newest)
        if middle := window[_REACH_KEYS]:
            near = [own and own[0] for own in window]
            key = _among(middle[0], near[_REACH_KEYS - 1 :: -1], near[_REACH_KEYS + 1 :])
            yield from (_between(glance, last, key) for glance in middle[1] if last)
            yield (last := key)


def _among(key: Estimate, *sides: Sequence[Estimate | None]) -> Estimate:
    """Each side counts up to a cut, or to its first key that is unlike this one."""
    parts = []
    for side in sides:
        for distance, (nearer, other) in enumerate(pairwise([key, *filter(None, side)]), 1):
            if max(nearer, other, key=lambda own: own.glance.index).glance.step is None:
                break
            match = register(key.glance.picture, other.glance.picture)
            if (likeness := _likeness(match, key, other)) < _MIN_WEIGHT:
                break
            parts.append((other, match, likeness * np.exp(-0.5 * (distance / _SPREAD_KEYS) ** 2)))
    return _mean(key.glance, [(key, None, 1), *parts]) if parts else replace(key, is_alone=True)


def _between(glance: Glance, before: Estimate, after: Estimate) -> Estimate:
    """The key before is alike, or this frame would be a key. The one after need not be."""
    share = (
        (after.glance.step is not None)
        * (glance.index - before.glance.index)
        / (after.glance.index - before.glance.index)
    )
    match = register(glance.picture, after.glance.picture)
    own, other = (_likeness(own, before, after) for own in (glance.match, match) if own)
    return _mean(
        glance, [(before, glance.match, 1 - share), (after, match, share * min(1, other / (own + 1e-9)))]
    )


def _likeness(match: Match, *estimates: Estimate) -> float:
    """From 0 to 1. Only changes where something is marked count, so a clock or an ECG trace does not."""
    marks = np.any([own.scores[1:].max(0) > own.scores[0] for own in estimates], axis=0).astype(np.float32)
    is_near = (
        cv2.dilate(
            cv2.resize(marks, match.changes.shape[::-1], interpolation=cv2.INTER_AREA), np.ones((3, 3))
        )
        > 0
    )
    change = excess(match.changes[is_near].max(initial=0), max(own.glance.noise for own in estimates))
    return float(
        np.exp(
            -((change / _CHANGE_SCALE) ** 2)
            - (match.deformation[is_near].max(initial=0) / _DEFORMATION_SCALE) ** 2
        )
    )


def _mean(glance: Glance, parts: Sequence[tuple[Estimate, Match | None, float]]) -> Estimate:
    total, weights = np.zeros_like(parts[0][0].scores), np.zeros_like(parts[0][0].scores[0])
    for estimate, match, weight in parts:
        scores, is_seen = warped(estimate.scores, match.flow) if match else (estimate.scores, np.True_)
        local = np.where(is_seen, np.float32(weight), np.float32(weight * _MIN_WEIGHT))
        total += local * scores
        weights += local
    presence, confidence = np.average(
        [(own.presence, own.confidence) for own, _, _ in parts], axis=0, weights=[part[2] for part in parts]
    ).tolist()
    return Estimate(glance=glance, scores=total / weights, presence=presence, confidence=confidence)
