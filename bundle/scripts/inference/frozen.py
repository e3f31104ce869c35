"""A network as it is best run for inference, describing each image as it goes."""

import copy
import threading

import torch
from monai.inferers import Inferer, SlidingWindowInferer
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

_NORMS = (nn.BatchNorm2d, nn.GroupNorm, nn.InstanceNorm2d, nn.LayerNorm)


class FrozenNetwork:
    """A copy of a network in eval mode, with batch norm folded away. Several threads may run it at once.

    A module offers its pairs of a convolution and a batch norm, by name, in `foldable`.
    """

    def __init__(self, network: nn.Module) -> None:
        self._network, self._thread = copy.deepcopy(network).eval(), threading.local()
        norms = [module for module in self._network.modules() if isinstance(module, _NORMS)]
        middle = norms[len(norms) // 2] if norms else None
        if middle is not None:
            middle.register_forward_pre_hook(self._describe)
        for module in list(self._network.modules()):
            for names in getattr(module, "foldable", ()):
                convolution, norm = (getattr(module, name) for name in names)
                if norm is not middle:
                    setattr(module, names[0], fuse_conv_bn_eval(convolution, norm))
                    setattr(module, names[1], nn.Identity())

    @torch.no_grad()
    def __call__(self, images: torch.Tensor, inferer: Inferer) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the logits of (B, C, H, W) images, and their (B, channels) features.

        The features are the mean input of the middle normalisation layer: a U-Net's bottleneck, or a
        transformer's eighth block. A network without such layers gives no channels.
        """
        self._thread.passes = passes = list[torch.Tensor]()
        logits = inferer(images, self._network)
        if not passes or isinstance(inferer, SlidingWindowInferer):  # Its batches are not images.
            return logits, torch.empty(len(images), 0)
        return logits, torch.stack(passes).mean(0)

    def _describe(self, layer: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        maps = inputs[0].movedim(-1, 1) if isinstance(layer, nn.LayerNorm) else inputs[0]
        self._thread.passes.append(maps.float().mean(list(range(2, maps.ndim))))
