"""All the cases of a run, decoded and preprocessed once."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import torch

from ..dataset.cache import Cache, key_of
from ..dataset.cases import Case, Split, fingerprint_masks
from ..errors import FileError, UserError
from ..evaluation.scoring import load_sample
from ..files import digest
from ..formats.kinds import open_scan
from ..formats.scan import spread
from ..transforms.loading import Transform, prepare
from .batches import File

logger = logging.getLogger(__name__)

_FORMAT_VERSION = 2
_UNLABELED_PER_FILE = 64  # Neighbouring frames of a cine are nearly one picture.
_ONE_SIZE = "The preprocessing must give every image the same size. End it with a resize."


def describe_counts(counts: Mapping[str, int]) -> str:
    """Put `TrainingSet.counts` into words."""
    words = "{labeled} outlined and {unlabeled} unlabelled to train on, {val} to validate, {test} to test"
    return words.format_map(counts)


class TrainingSet:
    """A checked split. Its training frames are memory-mapped, and its held-out cases are in memory.

    Args:
        split: The cases.
        transform: The deterministic preprocessing, which must give all frames one size.
        cache_dir: Keeps the training frames for other processes and runs.
        transform_key: Tells the transform from any other in that cache. Without it, nothing is kept.

    Attributes:
        labeled: For each training file with an outline, its float16 labelled frames and their classes.
        unlabeled: For each training file with other frames, those or an even sample of them.
        groups: The group of each file of `labeled` and of `unlabeled`.
        shape: The (C, H, W) of every frame.
        validation: The outlined validation cases.
        test: The outlined test cases.
        num_classes: One more than the highest class in the outlines.
    """

    def __init__(
        self,
        *,
        split: Split,
        transform: Transform,
        cache_dir: Path | str | None = None,
        transform_key: str | None = None,
    ) -> None:
        self._split, self._transform = split, transform
        self._cases = split.with_role("train") + split.with_role("hidden")
        files = self._load(
            Cache(cache_dir if transform_key else None, "frames", (_FORMAT_VERSION, transform_key))
        )
        self.labeled: list[File] = [{"image": f["image"], "label": f["label"]} for f in files if "label" in f]
        self.unlabeled: list[File] = [{"image": file["rest"]} for file in files if "rest" in file]
        self.groups = {
            pool: [case.group for case, file in zip(self._cases, files, strict=True) if name in file]
            for pool, name in (("labeled", "label"), ("unlabeled", "rest"))
        }
        shape, *others = {file["image"].shape[1:] for file in self.labeled + self.unlabeled}
        if others:
            raise UserError(_ONE_SIZE)
        self.shape = torch.Size(shape)
        self.validation, self.test = (
            [load_sample(split, case, transform) for case in split.with_role(role) if case.masks]
            for role in ("val", "test")
        )
        self.num_classes = self._count_classes()

    def __len__(self) -> int:
        return len(self.labeled)

    @property
    def labels(self) -> Iterator[torch.Tensor]:
        """The (H, W) class numbers of each labelled training frame."""
        return (label for file in self.labeled for label in torch.tensor(file["label"][:]))

    def counts(self) -> dict[str, int]:
        """Return how many frames are trained on, and how many files are held out."""
        return {
            "labeled": sum(len(file["image"]) for file in self.labeled),
            "unlabeled": sum(len(file["image"]) for file in self.unlabeled),
            "val": len(self.validation),
            "test": len(self.test),
        }

    def _count_classes(self) -> int:
        seen = {
            number
            for label in self.labels
            for number in label.flatten().clamp(min=0).bincount().nonzero()[:, 0].tolist()
        }
        if not any(seen):
            raise UserError(
                "Every training outline is empty, so there is nothing to learn. Add some with a lesion."
            )
        count = 1 + max([*seen, *(int(sample.truth.max()) for sample in self.validation + self.test)])
        if unseen := [str(number) for number in range(1, count) if number not in seen]:
            logger.warning("No training outline has class %s. Check the masks' numbers.", ", ".join(unseen))
        return count

    def _load(self, cache: Cache) -> list[File]:
        cases, rules = self._cases, self._split.rules
        keys = [
            key_of(case.fingerprint, case.masks and (case.masks, case.masks_fingerprint, rules))
            for case in fingerprint_masks(self._split.root, cases)
        ]
        for failure in cache.fill(dict(zip(keys, cases, strict=True)), self._decode).values():
            raise failure
        return [cache[key] for key in keys]

    def _decode(self, case: Case) -> dict[str, np.ndarray]:
        scan = open_scan(path := self._split.root / case.name)
        if digest(path) != case.fingerprint:
            raise FileError(path, "it has changed since it was checked. Run the same command again.")
        outline, parts = self._split.rules.read(self._split.root, case, scan), {}
        if outline:
            pairs = map(self._pair, scan.frames(list(outline)), outline.values(), strict=True)
            parts["image"], parts["label"] = zip(*pairs, strict=True)
        if rest := [index for index in range(scan.count) if index not in outline]:
            frames = scan.frames([rest[place] for place in spread(len(rest), _UNLABELED_PER_FILE)])
            parts["rest"] = tuple(prepare(self._transform, f)["image"].as_tensor().half() for f in frames)
        if len({frame.shape[-2:] for frames in parts.values() for frame in frames}) > 1:
            raise UserError(_ONE_SIZE)
        return {name: torch.stack(frames).numpy() for name, frames in parts.items()}

    def _pair(self, frame: np.ndarray, truth: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        prepared = prepare(self._transform, frame, truth)
        image, label = prepared["image"], prepared["label"]
        if image.shape[1:] != label.shape[1:] or not torch.allclose(image.affine, label.affine):
            raise UserError(
                "The preprocessing moves images but not their outlines. Give each spatial transform "
                "`keys: [image, label]` and `allow_missing_keys: true`."
            )
        return image.as_tensor().half(), label.as_tensor()[0].to(torch.int8)
