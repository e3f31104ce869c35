"""Running a model's preprocessing, and its first step."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import MapTransform

from ..errors import UserError, root_cause
from ..formats.kinds import load_frame

Prepared = dict[str, Any]
"""MONAI's dictionary for one frame after preprocessing. It remembers the way back to the source's grid."""

Transform = Callable[[dict[str, Any]], Any]


class ReadGreyImaged(MapTransform):
    """Turns a still's path, or its pixels, into an upright (1, H, W) grey tensor in [0, 1].

    MONAI's `LoadImaged` would swap the axes, ignore EXIF orientation and keep colour channels. This name
    avoids `LoadImage`, since MONAI Deploy drops such steps and would pass on unscaled pixels.
    """

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        loaded = dict(data)
        for key in self.key_iterator(loaded):
            loaded[key] = MetaTensor(torch.from_numpy(load_frame(loaded[key]))[None])
        return loaded


def prepare(preprocessing: Transform, frame: np.ndarray, truth: np.ndarray | None = None) -> Prepared:
    """Run the preprocessing on a frame and, for training, on its class numbers."""
    item: dict[str, Any] = {"image": frame, "source_shape": frame.shape}
    if truth is not None:
        item["label"] = MetaTensor(torch.tensor(truth)[None])
    try:
        return preprocessing(item)
    except RuntimeError as error:
        raise UserError(f"The config's preprocessing failed. {root_cause(error)}") from error
