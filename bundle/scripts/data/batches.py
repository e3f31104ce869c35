"""The two endless streams of a run, and the batch that each step takes from them."""

from collections.abc import Callable
from functools import lru_cache
from typing import Protocol

import numpy as np
import torch

from .. import randomness
from ..hardware import upload

Views = dict[str, torch.Tensor]
"""(B, C, H, W) `image` and, for labelled images, (B, H, W) `label`."""

Augmentation = Callable[[Views, np.random.Generator], Views]


class Pools(Protocol):
    """The tensors that batches are drawn from."""

    images: torch.Tensor
    labels: torch.Tensor
    unlabeled: torch.Tensor


class TwoStreamBatches:
    """Gives each step its labelled and unlabelled images, augmented on the training device.

    Each stream is one shuffled pass over its images after another, so a short one repeats images
    within a batch. Without unlabelled images, the outlined ones serve in their place.

    Args:
        dataset: The decoded images.
        labeled_size: Labelled images per step.
        unlabeled_size: Unlabelled images per step.
        augment_labeled: Acts on labelled images and their outlines.
        augment_unlabeled: Acts on unlabelled images.
        seed: Fixes the order of both streams.
    """

    def __init__(
        self,
        *,
        dataset: Pools,
        labeled_size: int,
        unlabeled_size: int,
        augment_labeled: Augmentation | None = None,
        augment_unlabeled: Augmentation | None = None,
        seed: int = 0,
    ) -> None:
        self.dataset = dataset
        self.labeled_size, self.unlabeled_size = labeled_size, unlabeled_size
        self.steps_per_epoch = len(dataset.images) / labeled_size
        self._augment = {"labeled": augment_labeled, "unlabeled": augment_unlabeled}
        self._seed = seed

    def load(
        self, step: int, device: torch.device, rng: Callable[[str], np.random.Generator], *, unlabeled: bool
    ) -> dict[str, torch.Tensor]:
        """Return `image`, `label` and, if asked, `unlabeled`. `rng` gives the step's generators."""

        def draw(stream: str, size: int, pools: Views) -> Views:
            chosen = stream_indices(
                self._seed, stream, len(pools["image"]), range(step * size, (step + 1) * size)
            )
            views = {name: upload(pool[chosen], device) for name, pool in pools.items()}
            views["image"] = views["image"].float()
            augment = self._augment[stream]
            return augment(views, rng(f"augment {stream}")) if augment else views

        batch = draw(
            "labeled", self.labeled_size, {"image": self.dataset.images, "label": self.dataset.labels}
        )
        batch["label"] = batch["label"].long()
        if unlabeled:
            pool = self.dataset.unlabeled if len(self.dataset.unlabeled) else self.dataset.images
            batch["unlabeled"] = draw("unlabeled", self.unlabeled_size, {"image": pool})["image"]
        return batch


def stream_indices(seed: int, stream: str, count: int, positions: range) -> list[int]:
    """Return which of `count` items stand at these positions of an endless shuffled stream."""
    return [
        int(_shuffled(seed, stream, count, position // count)[position % count]) for position in positions
    ]


@lru_cache(maxsize=8)
def _shuffled(seed: int, stream: str, count: int, lap: int) -> np.ndarray:
    return randomness.stream(seed, f"order {stream}", lap).permutation(count)
