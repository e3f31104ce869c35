"""All the cases of a run, decoded and preprocessed once."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import torch

from ..errors import UserError
from ..formats.kinds import open_scan
from ..formats.scan import spread
from .cases import Case, Split
from .samples import Prepared, Transform, load_sample, prepare

logger = logging.getLogger(__name__)

_UNLABELED_PER_FILE = 64  # Neighbouring frames of a cine are nearly one picture.


def describe_counts(counts: Mapping[str, int]) -> str:
    """Put `TrainingSet.counts` into words."""
    words = "{labeled} outlined and {unlabeled} unlabelled to train on, {val} to validate, {test} to test"
    return words.format_map(counts)


class TrainingSet:
    """Holds a checked split in memory.

    Args:
        split: The cases.
        transform: The deterministic preprocessing, which must give all frames one size.

    Attributes:
        labeled: For each training file with an outline, `image`, its (N, C, H, W) float16 labelled frames,
            and `label`, their (N, H, W) uint8 class numbers.
        unlabeled: For each training file with other frames, `image`: those, or an even sample of them.
        labels: The class numbers of all labelled training frames.
        shape: The (C, H, W) of every frame.
        validation: The outlined validation cases.
        test: The outlined test cases.
        num_classes: One more than the highest class in the outlines.
    """

    def __init__(self, *, split: Split, transform: Transform) -> None:
        self._split, self._transform = split, transform
        self.shape = torch.Size()
        self.labeled: list[dict[str, torch.Tensor]] = []
        self.unlabeled: list[dict[str, torch.Tensor]] = []
        for case in split.with_role("train") + split.with_role("hidden"):
            self._load(case)
        self.validation, self.test = (
            [load_sample(split, case, transform) for case in split.with_role(side) if case.masks]
            for side in ("val", "test")
        )
        self.labels = torch.cat([file["label"] for file in self.labeled])
        if not self.labels.any():
            raise UserError(
                "Every training outline is empty, so there is nothing to learn. Add some with a lesion."
            )
        masks = [self.labels.numpy(), *(sample.truth for sample in self.validation + self.test)]
        self.num_classes = 1 + max(int(mask.max()) for mask in masks)
        pixels = self.labels.flatten().bincount(minlength=self.num_classes)
        if unseen := [str(number) for number in range(1, self.num_classes) if not pixels[number]]:
            logger.warning("No training outline has class %s. Check the masks' numbers.", ", ".join(unseen))

    def __len__(self) -> int:
        return len(self.labeled)

    def counts(self) -> dict[str, int]:
        """Return how many frames are trained on, and how many files are held out."""
        return {
            "labeled": len(self.labels),
            "unlabeled": sum(len(file["image"]) for file in self.unlabeled),
            "val": len(self.validation),
            "test": len(self.test),
        }

    def _load(self, case: Case) -> None:
        scan = open_scan(self._split.root / case.name)
        outline = self._split.rules.read(self._split.root, case, scan)
        if outline:
            pairs = map(self._pair, scan.frames(list(outline)), outline.values())
            images, labels = map(torch.stack, zip(*pairs, strict=True))
            self.labeled.append({"image": images, "label": labels})
        if rest := [index for index in range(scan.count) if index not in outline]:
            frames = scan.frames(_thinned(rest))
            self.unlabeled.append(
                {"image": torch.stack([self._image(prepare(self._transform, f)) for f in frames])}
            )

    def _pair(self, frame: np.ndarray, truth: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        prepared = prepare(self._transform, frame, truth)
        image, label = prepared["image"], prepared["label"]
        if image.shape[1:] != label.shape[1:] or not torch.allclose(image.affine, label.affine):
            raise UserError(
                "The preprocessing moves images but not their outlines. Give each spatial transform "
                "`keys: [image, label]` and `allow_missing_keys: true`."
            )
        return self._image(prepared), label.as_tensor()[0].to(torch.uint8)

    def _image(self, prepared: Prepared) -> torch.Tensor:
        image = prepared["image"].as_tensor().half()
        self.shape = self.shape or image.shape
        if image.shape != self.shape:
            raise UserError("The preprocessing must give every image the same size. End it with a resize.")
        return image


def _thinned(indices: Sequence[int]) -> list[int]:
    return [indices[place] for place in spread(len(indices), _UNLABELED_PER_FILE)]
