"""Augmentations that overwrite a random box of each image and of its outline."""

import numpy as np
import torch

from ..errors import check_share
from ..hardware import upload
from .policies import Views


class NoiseBox:
    """Fills a box with random black and white pixels, and makes its label background."""

    def __call__(self, views: Views, rng: np.random.Generator) -> Views:
        image = views["image"]
        inside = upload(draw_boxes(len(image), image.shape[-2:], rng), image.device)
        changed = {"image": torch.where(inside[:, None], torch.randint_like(image, 2), image)}
        return changed | ({"label": views["label"] * ~inside} if "label" in views else {})


class CutMix:
    """With this probability, takes a box from the image at the mirrored place in the batch."""

    def __init__(self, *, probability: float = 0.5) -> None:
        check_share("probability", probability)
        self.probability = probability

    def __call__(self, views: Views, rng: np.random.Generator) -> Views:
        image = views["image"]
        boxes = draw_boxes(len(image), image.shape[-2:], rng) & (
            rng.random((len(image), 1, 1)) < self.probability
        )
        inside = upload(boxes, image.device)
        return {
            name: torch.where(inside[:, None] if name == "image" else inside, batch.flip(0), batch)
            for name, batch in views.items()
        }


def draw_boxes(count: int, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return (count, H, W) booleans: boxes of 2% to 40% of the area, with a side ratio from 0.3."""
    boxes = np.zeros((count, *shape), dtype=bool)
    for box in boxes:
        while True:
            area, ratio = rng.uniform(0.02, 0.4), rng.uniform(0.3, 1 / 0.3)
            sides = (np.sqrt([area * ratio, area / ratio]) * shape).astype(int)
            corner = rng.integers(shape)
            if (corner + sides <= shape).all():
                break
        box[tuple(map(slice, corner, corner + sides, strict=True))] = True
    return boxes
