"""Augmentations that move an image and its outline together."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch.nn.functional as F

from ..hardware import upload
from .policies import Views


class Flip:
    """Mirrors the images, left to right (`horizontal`) or top to bottom (`vertical`)."""

    def __init__(self, *, direction: Literal["horizontal", "vertical"]) -> None:
        self.axis = {"horizontal": -1, "vertical": -2}[direction]

    def __call__(self, views: Views, rng: np.random.Generator) -> Views:
        return {name: batch.flip(self.axis) for name, batch in views.items()}


class ResizeAndCrop:
    """Scales each image by a factor from `scale`, then crops or pads it to its size at a random place."""

    def __init__(self, *, scale: Sequence[float] = (0.8, 1.2)) -> None:
        self.smallest, self.largest = scale

    def __call__(self, views: Views, rng: np.random.Generator) -> Views:
        window = 1 / rng.uniform(self.smallest, self.largest, size=(len(views["image"]), 1))
        shifts = rng.uniform(-1, 1, size=(len(window), 2)) * (1 - window)
        return warp(views, window[..., None] * np.eye(2), shifts)


class Reframe:
    """Zooms, stretches, tilts and shifts each image, as another hand on the probe would.

    Args:
        zoom: The largest factor, in or out.
        stretch: The largest factor between the zoom of the two axes.
        degrees: The largest tilt.
        shift: The largest shift, as a share of the side.
    """

    def __init__(
        self, *, zoom: float = 1.4, stretch: float = 1.35, degrees: float = 15, shift: float = 0.1
    ) -> None:
        self.limits = np.array([np.log(zoom), np.log(stretch) / 2, np.radians(degrees), 2 * shift, 2 * shift])

    def __call__(self, views: Views, rng: np.random.Generator) -> Views:
        draws = rng.uniform(-self.limits, self.limits, size=(len(views["image"]), len(self.limits)))
        zoom, stretch, angle = draws[:, :3].T
        scales = np.exp(np.stack([zoom + stretch, zoom - stretch], axis=-1))
        return warp(views, rotations(angle, views["image"].shape) * scales[:, None], draws[:, 3:])


class Rotate:
    """Turns each image by a whole number of degrees in [-limit, limit), with nearest sampling."""

    def __init__(self, *, limit: int = 20) -> None:
        self.limit = limit

    def __call__(self, views: Views, rng: np.random.Generator) -> Views:
        angles = np.radians(rng.integers(-self.limit, self.limit, size=len(views["image"])))
        return warp(views, rotations(angles, views["image"].shape), mode="nearest")


class TurnAndFlip:
    """Turns each image by a multiple of 90 degrees, then mirrors it along a random axis."""

    def __call__(self, views: Views, rng: np.random.Generator) -> Views:
        count = len(views["image"])
        turns = rotations(rng.integers(4, size=count) * np.pi / 2, (1, 1)).round()
        mirrors = rng.choice([-1, 1], size=(count, 1, 1)) * np.diag([1, -1])
        return warp(views, turns @ mirrors, mode="nearest")


def rotations(angles: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Return (B, 2, 2) matrices for `warp` that turn images of this shape without shearing them."""
    cos, sin, aspect = np.cos(angles), np.sin(angles), shape[-2] / shape[-1]
    return np.stack([cos, -sin * aspect, sin / aspect, cos], axis=-1).reshape(-1, 2, 2)


def warp(
    views: Views, matrices: np.ndarray, shifts: np.ndarray | None = None, *, mode: str = "bilinear"
) -> Views:
    """Resample each image at `matrix @ (x, y) + shift`, where x and y run from -1 to 1.

    Outlines are always sampled at the nearest pixel. Outside the image, both are 0.
    """
    image = views["image"]
    shifts = np.zeros((len(image), 2)) if shifts is None else shifts
    affine = upload(np.dstack([matrices, shifts]).astype(np.float32), image.device)
    grid = F.affine_grid(affine, list(image.shape), align_corners=False)
    warped = {"image": F.grid_sample(image, grid, mode=mode, align_corners=False)}
    if "label" in views:
        label = F.grid_sample(views["label"][:, None].float(), grid, mode="nearest", align_corners=False)
        warped["label"] = label[:, 0].to(views["label"].dtype)
    return warped
