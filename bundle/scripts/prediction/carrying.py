"""Carrying a person's outlines through a cine, along its motion. No model is needed."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import cv2
import numpy as np

from ..formats.masks import PackedMask
from ..formats.scan import Scan
from .motion import register, shrunk, thumbnail, warped

MAX_FRAMES = 150
_GRID_PX, _ANCHOR_FRAMES = 320, 4
_CUT_CHANGE = 0.15
_RING_PX, _MIN_CONTRAST, _FADED_SHARE = 4, 8, 0.4


def carried(scan: Scan, outlines: Mapping[int, np.ndarray]) -> dict[int, PackedMask]:
    """Return drafts for the frames around outlined ones. Between two outlines, both count, by their nearness.

    An outline goes up to `MAX_FRAMES` each way, and stops at a cut or where what it shows has faded.
    """
    drafts: dict[int, PackedMask] = {}
    for first, last in pairwise([-1, *sorted(outlines), scan.count]):
        onward = dict(_along(scan, outlines.get(first), range(first, last)))
        back = dict(_along(scan, outlines.get(last), range(last, first, -1)))
        drafts |= onward | back
        for index in onward.keys() & back.keys():
            masks, share = [own[index].unpack() for own in (onward, back)], (index - first) / (last - first)
            numbers = np.unique(masks)
            depths = (1 - share) * _depths(masks[0], numbers) + share * _depths(masks[1], numbers)
            drafts[index] = PackedMask(_mask(depths, numbers, scan.shape))
    return drafts


def _along(scan: Scan, mask: np.ndarray | None, indices: range) -> Iterator[tuple[int, PackedMask]]:
    """The first index is the outline's own. Small steps would be lost in the noise, so few are chained."""
    if mask is None or not mask.any() or len(indices := indices[: MAX_FRAMES + 1]) < 2:
        return
    anchor, *pictures = list(map(thumbnail, scan.frames(sorted(indices))))[:: indices.step]
    depths, previous = _depths(mask, numbers := np.unique(mask)), anchor
    drawn = _contrasts(anchor, mask, numbers)
    for count, (index, picture) in enumerate(zip(indices[1:], pictures, strict=True), 1):
        moved = warped(depths, register(picture, anchor).flow)[0]
        draft = _mask(moved, numbers, scan.shape)
        has_faded = drawn @ drawn > max(
            _MIN_CONTRAST**2, _contrasts(picture, draft, numbers) @ drawn / _FADED_SHARE
        )
        if has_faded or not draft.any() or register(picture, previous).wide_change > _CUT_CHANGE:
            return
        yield index, PackedMask(draft)
        previous = picture
        if count % _ANCHOR_FRAMES == 0:
            anchor, depths = picture, moved


def _depths(mask: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Return how far each pixel lies inside each class, on a smaller grid. Outside, that is negative."""

    def depth(inside: np.ndarray) -> np.ndarray:
        return cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 5).clip(0, max(mask.shape))

    return np.stack([shrunk(depth(mask == n) - depth(mask != n), _GRID_PX) for n in numbers])


def _mask(depths: np.ndarray, numbers: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return numbers[np.argmax([cv2.resize(own, shape[::-1]) for own in depths], axis=0)]


def _contrasts(picture: np.ndarray, mask: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Return how much brighter a thumbnail is inside each class than just around it."""
    small = cv2.resize(mask, picture.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    insides = [(small == number).view(np.uint8) for number in numbers if number]
    rings = [cv2.dilate(inside, np.ones((2 * _RING_PX + 1,) * 2)) - inside for inside in insides]
    return np.array([cv2.mean(picture, own)[0] for own in insides]) - [
        cv2.mean(picture, own)[0] for own in rings
    ]
