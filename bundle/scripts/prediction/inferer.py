"""Test-time augmentation: averaging two views of each image."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from monai.inferers import Inferer


class SecondLookInferer(Inferer):
    """Averages the class probabilities of an image and of its enlarged mirror image, and gives their log.

    The network must take any size, and have been trained on mirrored images.

    Args:
        zoom: The second view's sides, as a multiple of the first's.
    """

    def __init__(self, *, zoom: float = 1.25) -> None:
        self.zoom = zoom

    def __call__(
        self, inputs: torch.Tensor, network: Callable[..., torch.Tensor], *args: Any, **kwargs: Any
    ) -> torch.Tensor:
        enlarged = F.interpolate(inputs.flip(-1), scale_factor=self.zoom, mode="bilinear")
        second = F.interpolate(network(enlarged, *args, **kwargs), size=inputs.shape[-2:], mode="bilinear")
        views = torch.stack([network(inputs, *args, **kwargs), second.flip(-1)])
        return views.float().softmax(2).mean(0).clamp_min(torch.finfo().eps).log()
