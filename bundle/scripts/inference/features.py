"""A short description of each image, read from the middle of any network as it runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

_NORMS = (nn.BatchNorm2d, nn.GroupNorm, nn.InstanceNorm2d, nn.LayerNorm)


@contextmanager
def recording_features(network: nn.Module) -> Iterator[list[torch.Tensor]]:
    """Yield a list that gains (B, channels) means with each pass through the network.

    They are the input of its middle normalisation layer: a U-Net's bottleneck, or a transformer's
    eighth block. A network without such layers gives none.
    """
    passes: list[torch.Tensor] = []

    def record(layer: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        maps = inputs[0].movedim(-1, 1) if isinstance(layer, nn.LayerNorm) else inputs[0]
        passes.append(maps.float().mean(list(range(2, maps.ndim))))

    norms = [module for module in network.modules() if isinstance(module, _NORMS)]
    if not norms:
        yield passes
        return
    with norms[len(norms) // 2].register_forward_pre_hook(record):
        yield passes
