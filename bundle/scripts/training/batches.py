"""The two endless streams of a run, and the batch that each step takes from them."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Protocol

import numpy as np
import torch

from .. import randomness, ranks
from ..dataset.cache import StoredArray
from ..transforms.policies import Augmentation, Views

File = Mapping[str, StoredArray | np.ndarray]
"""The (N, C, H, W) `image` of a file's frames and, if they are outlined, their (N, H, W) `label`."""


class Pools(Protocol):
    """The files that batches are drawn from."""

    labeled: list[File]
    unlabeled: list[File]


class TwoStreamBatches:
    """Gives each step its labelled and unlabelled images, augmented on the CPU.

    Each stream is one shuffled pass over its files after another, so a short one repeats files within a
    batch. A file gives one frame to a pass, so a long cine weighs as much as a still. Without unlabelled
    images, the outlined ones serve in their place. Several processes each take a part of the same batch.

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
        self.steps_per_epoch = len(dataset.labeled) / labeled_size
        self._augment = {"labeled": augment_labeled, "unlabeled": augment_unlabeled}
        self._seed = seed

    def load(
        self, step: int, rng: Callable[[str], np.random.Generator], *, unlabeled: bool
    ) -> dict[str, torch.Tensor]:
        """Return `image`, `label` and, if asked, `unlabeled`. `rng` gives the step's generators."""

        def draw(stream: str, size: int, files: Sequence[File], names: tuple[str, ...]) -> Views:
            chosen = self._frames(stream, files, ranks.share(range(step * size, (step + 1) * size)))
            views = {name: torch.as_tensor(np.stack([file[name][n] for file, n in chosen])) for name in names}
            views["image"] = views["image"].float()
            augment = self._augment[stream]
            return augment(views, rng(f"augment {stream}")) if augment else views

        batch = draw("labeled", self.labeled_size, self.dataset.labeled, ("image", "label"))
        if unlabeled:
            files = self.dataset.unlabeled or self.dataset.labeled
            batch["unlabeled"] = draw("unlabeled", self.unlabeled_size, files, ("image",))["image"]
        return batch

    def _frames(self, stream: str, files: Sequence[File], positions: Sequence[int]) -> list[tuple[File, int]]:
        """Return the file and the frame at each position of a stream."""
        chosen = []
        for position, index in zip(
            positions, stream_indices(self._seed, stream, len(files), positions), strict=True
        ):
            count = len(files[index]["image"])
            frame = (
                randomness.stream(self._seed, f"frame {stream}", position).integers(count) if count > 1 else 0
            )
            chosen.append((files[index], int(frame)))
        return chosen


def stream_indices(seed: int, stream: str, count: int, positions: Sequence[int]) -> list[int]:
    """Return which of `count` items stand at these positions of an endless shuffled stream."""
    return [
        int(_shuffled(seed, stream, count, position // count)[position % count]) for position in positions
    ]


@lru_cache(maxsize=8)
def _shuffled(seed: int, stream: str, count: int, lap: int) -> np.ndarray:
    return randomness.stream(seed, f"order {stream}", lap).permutation(count)
