"""Decoding a case and running the preprocessing on it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor

from ..errors import UserError, root_cause
from ..formats.kinds import open_scan
from ..formats.scan import Scan, Spacing
from ..formats.volumes import VolumeScan
from .cases import Case, Split

Prepared = dict[str, Any]
"""MONAI's dictionary for one frame after preprocessing. It remembers the way back to the source's grid."""

Transform = Callable[[dict[str, Any]], Any]


@dataclass(frozen=True, kw_only=True)
class Outlined:
    """An outlined case without its pixels.

    Attributes:
        frames: The indices of its labelled frames.
        truth: Their (frames, H, W) class numbers, on the source's grid.
        spacing_mm: The scale where the outlines lie, if the file states it.
    """

    case: Case
    frames: list[int]
    truth: np.ndarray
    is_volume: bool
    scanner: str
    spacing_mm: Spacing | None


@dataclass(frozen=True, kw_only=True)
class Sample(Outlined):
    """An outlined case, with the network's input for each labelled frame."""

    prepared: list[Prepared]


def read_truth(split: Split, case: Case, scan: Scan) -> Outlined:
    """Read a case's outlines, or raise `FileError`."""
    outline = split.rules.read(split.root, case, scan)
    truth = np.stack(list(outline.values()))
    spacing_mm = scan.spacing_mm(truth.max(0))
    return Outlined(
        case=case,
        frames=list(outline),
        truth=truth,
        is_volume=isinstance(scan, VolumeScan) and scan.count > 1,
        scanner=scan.scanner,
        spacing_mm=spacing_mm,
    )


def load_sample(split: Split, case: Case, preprocessing: Transform) -> Sample:
    """Decode an outlined case, or raise `FileError`."""
    scan = open_scan(split.root / case.name)
    outlined = read_truth(split, case, scan)
    prepared = [prepare(preprocessing, frame) for frame in scan.frames(outlined.frames)]
    return Sample(**vars(outlined), prepared=prepared)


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
