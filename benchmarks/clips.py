"""Clips made from outlined stills: a probe that moves over them, with fresh speckle in each frame."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from scipy import ndimage

Still = tuple[np.ndarray, np.ndarray]
"""(H, W) uint8 pixels, and their class numbers."""

_DRIFT, _TREMOR, _TURN_DEGREES, _DRIFT_FRAMES = 0.025, 0.002, 1.5, 8
_SPECKLE, _GRAIN = 0.05, 0.004  # With 0.15, a model takes the frames for another scanner's.


def held(
    stills: Sequence[Still],
    rng: np.random.Generator,
    *,
    hold: int,
    fade: int = 0,
    size: tuple[int, int] | None = None,
) -> Iterator[Still]:
    """Yield each still for `hold` frames, with `fade` frames between two. `size` is a width and a height."""
    size = size or stills[0][0].shape[::-1]
    images = [cv2.resize(image, size).astype(np.float32) for image, _ in stills]
    masks = [cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT) for _, mask in stills]
    steps = np.r_[np.zeros(hold), np.arange(1, fade + 1) / (fade + 1)]
    places = np.concatenate([n + steps for n in range(len(stills))])[: -fade or None]
    for place, pose in zip(places, _poses(len(places), size, rng), strict=True):
        image = (1 - place % 1) * images[int(place)] + place % 1 * images[int(np.ceil(place))]
        moved = cv2.warpAffine(image, pose, size, borderMode=cv2.BORDER_REFLECT)
        yield speckled(moved, rng), cv2.warpAffine(masks[round(place)], pose, size, flags=cv2.INTER_NEAREST)


def speckled(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return uint8 pixels with a grain that no other frame has."""
    grain = cv2.GaussianBlur(rng.standard_normal(image.shape, np.float32), (0, 0), _GRAIN * len(image))
    return (image * (1 + _SPECKLE * grain / grain.std())).clip(0, 255).astype(np.uint8)


def _poses(count: int, size: tuple[int, int], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """A hand drifts, turns and trembles."""
    noise = rng.normal(size=(count + 8 * _DRIFT_FRAMES, 3)) * (2 * np.sqrt(np.pi) * _DRIFT_FRAMES) ** 0.5
    for *drift, turn in ndimage.gaussian_filter1d(noise, _DRIFT_FRAMES, axis=0)[4 * _DRIFT_FRAMES :][:count]:
        pose = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), _TURN_DEGREES * turn, 1)
        pose[:, 2] += (_DRIFT * np.array(drift) + _TREMOR * rng.normal(size=2)) * size
        yield pose
