"""Choosing the frames of a cine that the network sees."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from .motion import Match, register, thumbnail

MAX_GAP = 10
_MIN_KEYS = 10
_MAX_CHANGE, _MAX_DEFORMATION, _MAX_SHIFT = 0.2, 0.04, 0.1
_NOISE_FRAMES, _MAX_NOISE = 9, 0.2
_CUT_RATIO, _CUT_CHANGES = 4, (0.09, 0.15)


@dataclass(frozen=True, kw_only=True)
class Glance:
    """What is kept of each frame.

    Attributes:
        picture: Its thumbnail.
        match: With the key frame before it, if there is one.
        step: How far the tissue has moved since the frame before, as shares of the frame. A cut has none.
        noise: The largest change that speckle alone makes in this part of the cine.
    """

    index: int
    picture: np.ndarray
    match: Match | None = None
    step: np.ndarray | None = None
    noise: float = 0


def key_frames(frames: Iterable[np.ndarray], count: int) -> Iterator[tuple[np.ndarray, list[Glance]]]:
    """Yield each key frame, with a glance at every frame since the last one and, at the end, at itself.

    A frame is a key if it shows anything that the last key, moved onto it, does not. So are the first, the
    last, and at least every `MAX_GAP`th.
    """
    gap, key, previous = np.clip(count // _MIN_KEYS, 1, MAX_GAP), None, None
    glances: list[Glance] = []
    usual: deque[tuple[float, float]] = deque(maxlen=_NOISE_FRAMES)
    for index, frame in enumerate(frames):
        picture, is_new = thumbnail(frame), True
        if key is None or previous is None:
            glances.append(Glance(index=index, picture=picture))
        else:
            match = register(picture, key)
            if not glances:
                usual.append((match.changes.max(), match.wide_change))
            noise, wide_noise = np.median(usual, axis=0).clip(0, _MAX_NOISE).tolist()
            is_new = _is_new(match, noise, limit := np.clip(_CUT_RATIO * wide_noise, *_CUT_CHANGES))
            near = register(picture, previous) if is_new and glances else match
            since = glances[-1].match.shift if glances and glances[-1].match and not is_new else 0
            step = None if near.wide_change > limit else since - near.shift
            glances.append(Glance(index=index, picture=picture, match=match, step=step, noise=noise))
        previous = picture
        if is_new or len(glances) >= gap or index == count - 1:
            yield frame, glances
            key, glances = picture, []


def excess(change: float, noise: float) -> float:
    """Return the part of a change that speckle does not explain."""
    return max(change**2 - noise**2, 0) ** 0.5


def _is_new(match: Match, noise: float, cut_change: float) -> bool:
    return bool(
        match.wide_change > cut_change
        or excess(match.changes.max(), noise) > _MAX_CHANGE
        or match.deformation.max() > _MAX_DEFORMATION
        or abs(match.shift).max() > _MAX_SHIFT
    )
