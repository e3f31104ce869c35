"""Ways to combine augmentations, with a separate draw for each image of a batch.

An augmentation takes a batch and a NumPy generator and returns a new batch. All choices are drawn on
the host, and each operation runs once on all the images that chose it, so a GPU is never waited for.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from monai.transforms import Randomizable

from ..hardware import upload
from .loading import Transform

Views = dict[str, torch.Tensor]
"""(B, C, H, W) `image` and, for labelled images, (B, H, W) `label`."""

Augmentation = Callable[[Views, np.random.Generator], Views]


class Identity:
    """Changes nothing."""

    def __call__(self, views: Views, rng: np.random.Generator) -> Views:
        return views


class Chain:
    """Applies all its operations, in order."""

    def __init__(self, *, operations: Sequence[Augmentation]) -> None:
        self.operations = operations

    def __call__(self, views: Views, rng: np.random.Generator) -> Views:
        for operation in self.operations:
            views = operation(views, rng)
        return views


class OneOf:
    """Applies one operation to each image, with equal probabilities unless `weights` are given."""

    def __init__(self, *, operations: Sequence[Augmentation], weights: Sequence[float] | None = None) -> None:
        if weights is not None and len(weights) != len(operations):
            raise ValueError(f"{len(operations)} operations need as many weights, not {len(weights)}")
        self.operations = operations
        self.probabilities = None if weights is None else np.divide(weights, sum(weights))

    def __call__(self, views: Views, rng: np.random.Generator) -> Views:
        choices = rng.choice(len(self.operations), size=len(views["image"]), p=self.probabilities)
        return _dispatch(self.operations, choices[None], views, rng)


class SomeOf:
    """Draws k from 1 to n for each image, then applies k of its n operations, drawn with replacement."""

    def __init__(self, *, operations: Sequence[Augmentation]) -> None:
        self.operations = operations

    def __call__(self, views: Views, rng: np.random.Generator) -> Views:
        options, images = len(self.operations), len(views["image"])
        choices = rng.integers(options, size=(options, images))
        lengths = rng.integers(1, options + 1, size=images)
        return _dispatch(
            self.operations, np.where(np.arange(options)[:, None] < lengths, choices, -1), views, rng
        )


class PerImage:
    """Applies a MONAI dictionary transform, such as `RandGaussianNoised`, to one image at a time."""

    def __init__(self, *, transform: Transform) -> None:
        self.transform = transform

    def __call__(self, views: Views, rng: np.random.Generator) -> Views:
        if isinstance(self.transform, Randomizable):
            self.transform.set_random_state(seed=int(rng.integers(2**32)))
        items = [
            self.transform(
                {name: batch[index].view(-1, *batch.shape[-2:]).clone() for name, batch in views.items()}
            )
            for index in range(len(views["image"]))
        ]
        return {
            name: torch.stack([item[name].as_subclass(torch.Tensor) for item in items])
            .to(batch)
            .view_as(batch)
            for name, batch in views.items()
        }


def _dispatch(
    operations: Sequence[Augmentation], rounds: np.ndarray, views: Views, rng: np.random.Generator
) -> Views:
    """Run `operations[rounds[r, i]]` on image i, round by round; -1 does nothing."""
    views = {name: batch.clone() for name, batch in views.items()}
    for choices in rounds:
        for choice in np.unique(choices[choices >= 0]):
            chosen = upload(np.flatnonzero(choices == choice), views["image"].device)
            changed = operations[choice]({name: batch[chosen] for name, batch in views.items()}, rng)
            for name, batch in views.items():
                batch.index_copy_(0, chosen, changed[name])
    return views
