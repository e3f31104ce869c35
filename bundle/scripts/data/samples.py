"""Decoding a case and running the preprocessing on it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor

from ..errors import UserError, root_cause
from ..formats.masks import read_outline
from ..formats.pictures import read_frame
from .split import Case

Prepared = dict[str, Any]
"""MONAI's dictionary for one image after preprocessing. It remembers the way back to the source's grid."""

Transform = Callable[[dict[str, Any]], Any]


@dataclass(frozen=True)
class Sample:
    """An outlined case, ready to be scored: the network's input, and the truth on the source's grid."""

    case: Case
    prepared: Prepared
    truth: np.ndarray


def load_sample(root: Path, case: Case, preprocessing: Transform) -> Sample:
    """Decode an outlined case, or raise `FileError`."""
    frame, truth = read_outlined(root, case)
    return Sample(case, prepare(preprocessing, frame), truth)


def read_outlined(root: Path, case: Case) -> tuple[np.ndarray, np.ndarray]:
    """Return a case's grey frame and its class numbers, or raise `FileError`."""
    frame = read_frame(root / case.name)
    return frame, read_outline([root / mask for mask in case.masks], frame.shape)


def prepare(preprocessing: Transform, frame: np.ndarray, truth: np.ndarray | None = None) -> Prepared:
    """Run the preprocessing on a frame and, for training, on its class numbers."""
    item: dict[str, Any] = {"image": frame, "source_shape": frame.shape}
    if truth is not None:
        item["label"] = MetaTensor(torch.tensor(truth)[None])
    try:
        return preprocessing(item)
    except RuntimeError as error:
        raise UserError(f"The config's preprocessing failed. {root_cause(error)}") from error
