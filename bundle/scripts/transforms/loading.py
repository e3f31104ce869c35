"""The first step of every model's preprocessing."""

from collections.abc import Hashable, Mapping
from typing import Any

import torch
from monai.data import MetaTensor
from monai.transforms import MapTransform

from ..formats.kinds import load_frame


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
