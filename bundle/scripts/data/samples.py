"""Decoding a case and running the preprocessing on it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor

from ..errors import UserError, root_cause
from ..formats.kinds import open_scan
from .cases import Case, Split

Prepared = dict[str, Any]
"""MONAI's dictionary for one frame after preprocessing. It remembers the way back to the source's grid."""

Transform = Callable[[dict[str, Any]], Any]


@dataclass(frozen=True)
class Sample:
    """An outlined case, ready to be scored.

    Attributes:
        frames: The indices of its labelled frames.
        prepared: The network's input for each.
        truth: Their (frames, H, W) class numbers, on the source's grid.
    """

    case: Case
    frames: list[int]
    prepared: list[Prepared]
    truth: np.ndarray


def load_sample(split: Split, case: Case, preprocessing: Transform) -> Sample:
    """Decode an outlined case, or raise `FileError`."""
    loaded = [
        (index, prepare(preprocessing, frame), truth) for index, frame, truth in read_outlined(split, case)
    ]
    frames, prepared, truths = map(list, zip(*loaded, strict=True))
    return Sample(case, frames, prepared, np.stack(truths))


def read_outlined(split: Split, case: Case) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield the index, the pixels and the class numbers of each labelled frame, or raise `FileError`."""
    scan = open_scan(split.root / case.name)
    outline = split.rules.read(split.root, case, scan)
    return zip(outline, scan.frames(list(outline)), outline.values(), strict=True)


def prepare(preprocessing: Transform, frame: np.ndarray, truth: np.ndarray | None = None) -> Prepared:
    """Run the preprocessing on a frame and, for training, on its class numbers."""
    item: dict[str, Any] = {"image": frame, "source_shape": frame.shape}
    if truth is not None:
        item["label"] = MetaTensor(torch.tensor(truth)[None])
    try:
        return preprocessing(item)
    except RuntimeError as error:
        raise UserError(f"The config's preprocessing failed. {root_cause(error)}") from error
