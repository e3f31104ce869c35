"""A network inside its inferer: from preprocessed images to named outputs."""

import copy
from collections.abc import Callable

import torch
from monai.inferers import Inferer, SlidingWindowInferer
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

Outputs = dict[str, torch.Tensor]
"""`pred`, the (B, classes, H, W) logits, and `features`, (B, channels) that describe each image."""


class Backend(nn.Module):
    """Runs a copy of a network in eval mode. It keeps no state, so several threads may call it at once.

    A network gives `Outputs` from its method `outputs` or, without one, from its `forward`. One that gives
    only logits has features of no channels. It may list batch norms to fold away in `foldable`.
    """

    def __init__(self, network: nn.Module, inferer: Inferer) -> None:
        super().__init__()
        self.network, self.inferer = copy.deepcopy(network).eval(), inferer
        for module, convolution, norm in list(getattr(self.network, "foldable", list)()):
            setattr(
                module, convolution, fuse_conv_bn_eval(getattr(module, convolution), getattr(module, norm))
            )
            setattr(module, norm, nn.Identity())
        self.eval()

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.outputs(image)["pred"]

    def outputs(self, image: torch.Tensor) -> Outputs:
        """Return the inferer's logits for (B, C, H, W) images, and the mean features of its views."""
        run: Callable[[torch.Tensor], Outputs | torch.Tensor] = getattr(self.network, "outputs", self.network)
        features = []

        def logits_of(view: torch.Tensor) -> torch.Tensor:
            if isinstance(named := run(view), torch.Tensor):
                return named
            features.append(named["features"].float())
            return named["pred"]

        pred = self.inferer(image, logits_of)
        if not features or isinstance(self.inferer, SlidingWindowInferer):  # Its batches are not images.
            return {"pred": pred, "features": image.flatten(1)[:, :0]}
        return {"pred": pred, "features": torch.stack(features).mean(0)}
