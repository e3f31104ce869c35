"""A network inside its inferer: from preprocessed images to named outputs."""

import copy
from collections import defaultdict
from collections.abc import Callable

import torch
from monai.inferers import Inferer, SlidingWindowInferer
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

Outputs = dict[str, torch.Tensor]
"""The (B, classes, H, W) logits `pred`, (B, channels) `features`, and each image's `presence` of a lesion."""


class Backend(nn.Module):
    """Runs a copy of a network in eval mode. It keeps no state, so several threads may call it at once.

    A network gives `Outputs` from its method `outputs` or, without one, from its `forward`. Without
    `features` there are no channels, and without `presence` it is the highest probability of any lesion.
    A network may list batch norms to fold away in `foldable`.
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
        """Return the inferer's logits for (B, C, H, W) images, and the other outputs' means over views."""
        run: Callable[[torch.Tensor], Outputs | torch.Tensor] = getattr(self.network, "outputs", self.network)
        views = defaultdict(list)

        def logits_of(view: torch.Tensor) -> torch.Tensor:
            if isinstance(named := run(view), torch.Tensor):
                return named
            if not isinstance(self.inferer, SlidingWindowInferer):  # Its batches are not images.
                for name in named.keys() - {"pred"}:
                    views[name].append(named[name].float())
            return named["pred"]

        pred = self.inferer(image, logits_of)
        means = {name: torch.stack(values).mean(0) for name, values in views.items()}
        if "presence" not in means:
            means["presence"] = 1 - pred.float().softmax(1)[:, 0].amin((1, 2))
        return {
            "pred": pred,
            "features": means.get("features", image.flatten(1)[:, :0]),
            "presence": means["presence"],
        }
