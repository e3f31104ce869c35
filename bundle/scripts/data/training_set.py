"""All the cases of a run, decoded and preprocessed once."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
import torch

from ..errors import FileError, UserError, bullets
from ..formats.pictures import read_frame
from .samples import Prepared, Sample, Transform, load_sample, prepare, read_outlined
from .split import Case, Split

logger = logging.getLogger(__name__)

T = TypeVar("T")


def describe_counts(counts: Mapping[str, int]) -> str:
    """Put `TrainingSet.counts` into words."""
    words = "{labeled} outlined and {unlabeled} unlabelled to train on, {val} to validate, {test} to test"
    return words.format_map(counts)


class TrainingSet:
    """Holds a split in memory. Every outlined file that cannot be used is reported at once.

    Args:
        split: The cases.
        transform: The deterministic preprocessing, which must give all images one size.

    Attributes:
        images: (N, C, H, W) float16 outlined training images.
        labels: Their (N, H, W) uint8 class numbers.
        unlabeled: (M, C, H, W) float16 images without an outline; M may be 0.
        validation: The outlined validation cases.
        test: The outlined test cases.
        num_classes: One more than the highest class in the outlines.
    """

    def __init__(self, *, split: Split, transform: Transform) -> None:
        self._root, self._transform = split.root, transform
        self._problems: list[FileError] = []
        self._shape: torch.Size | None = None
        outlined = self._stacked(self._load_pair, split.with_role("train"))
        self.validation, self.test = (
            list(self._each(self._load_sample, [case for case in split.with_role(side) if case.masks]))
            for side in ("val", "test")
        )
        if self._problems:
            raise UserError(f"Mend or remove these outlined files:{bullets(self._problems, limit=100)}")
        self.images, self.labels = outlined
        if not self.labels.any():
            raise UserError(
                "Every training outline is empty, so there is nothing to learn. Add some with a lesion."
            )
        masks = [self.labels.numpy(), *(sample.truth for sample in self.validation + self.test)]
        self.num_classes = 1 + max(int(mask.max()) for mask in masks)
        pixels = self.labels.flatten().bincount(minlength=self.num_classes)
        if unseen := [number for number in range(1, self.num_classes) if not pixels[number]]:
            logger.warning(
                "No training outline has class %s. Check the masks' numbers.", ", ".join(map(str, unseen))
            )
        (self.unlabeled,) = self._stacked(self._load_unlabeled, split.with_role("hidden")) or [
            self.images[:0]
        ]
        if self._problems:
            logger.warning("These unlabelled files are left out:%s", bullets(self._problems))

    def __len__(self) -> int:
        return len(self.images)

    def counts(self) -> dict[str, int]:
        """Return how many images play each part."""
        parts = {
            "labeled": self.images,
            "unlabeled": self.unlabeled,
            "val": self.validation,
            "test": self.test,
        }
        return {name: len(part) for name, part in parts.items()}  # type: ignore[arg-type]

    def _each(self, load: Callable[[Case], T], cases: Sequence[Case]) -> Iterator[T]:
        for case in cases:
            try:
                yield load(case)
            except FileError as error:
                self._problems.append(error)

    def _stacked(
        self, load: Callable[[Case], Sequence[torch.Tensor]], cases: Sequence[Case]
    ) -> list[torch.Tensor]:
        """Stack each tensor of the usable cases as they are loaded, so that none is held twice."""
        stacks: list[torch.Tensor] = []
        count = 0
        for tensors in self._each(load, cases):
            stacks = stacks or [tensor.new_empty(len(cases), *tensor.shape) for tensor in tensors]
            for stack, tensor in zip(stacks, tensors, strict=True):
                stack[count] = tensor
            count += 1
        return [stack[:count] for stack in stacks]

    def _load_sample(self, case: Case) -> Sample:
        return load_sample(self._root, case, self._transform)

    def _load_unlabeled(self, case: Case) -> tuple[torch.Tensor]:
        frame = read_frame(self._root / case.name)
        if frame.any() and np.isin(frame, (0, frame.max())).all():
            raise FileError(
                self._root / case.name, "it has two values, like a mask, but is not named like one."
            )
        return (self._image(prepare(self._transform, frame)),)

    def _load_pair(self, case: Case) -> tuple[torch.Tensor, torch.Tensor]:
        prepared = prepare(self._transform, *read_outlined(self._root, case))
        image, label = prepared["image"], prepared["label"]
        if image.shape[1:] != label.shape[1:] or not torch.allclose(image.affine, label.affine):
            raise UserError(
                "The preprocessing moves images but not their outlines. Give each spatial transform "
                "`keys: [image, label]` and `allow_missing_keys: true`."
            )
        return self._image(prepared), label.as_tensor()[0].to(torch.uint8)

    def _image(self, prepared: Prepared) -> torch.Tensor:
        image = prepared["image"].as_tensor().half()
        self._shape = self._shape or image.shape
        if image.shape != self._shape:
            raise UserError("The preprocessing must give every image the same size. End it with a resize.")
        return image
