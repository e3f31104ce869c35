"""Running several batches through a network, each with batch statistics of its own."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn
from torch.overrides import TorchFunctionMode

from ..ops.losses import widened

JOINING_DEVICES = {"cuda"}
"""Where one large pass beats several small ones. A CPU gains nothing by it, and needs the memory."""


def run_apart(network: nn.Module, batches: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
    """Return the outputs for batches, as if they went through one after another."""
    are_alike = len(batches) > 1 and len({batch.shape for batch in batches}) == 1
    if not are_alike or batches[0].device.type not in JOINING_DEVICES:
        return [network(batch) for batch in batches]
    joined = torch.cat(list(batches))
    with _NormalisingApart(len(batches)):
        outputs = network(joined)
    return outputs.chunk(len(batches))


class _NormalisingApart(TorchFunctionMode):
    """Has every batch norm treat its input as this many batches."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = count

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if function is F.batch_norm:
            return _batch_norm(self.count, *args, **kwargs or {})
        return function(*args, **kwargs or {})


def _batch_norm(
    count: int,
    maps: torch.Tensor,
    running_mean: torch.Tensor | None,
    running_var: torch.Tensor | None,
    weight: torch.Tensor | None = None,
    bias: torch.Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> torch.Tensor:
    if not training:
        return F.batch_norm(maps, running_mean, running_var, weight, bias, training, momentum, eps)
    parts = widened(maps).movedim(1, -1).reshape(count, -1, maps.shape[1])
    variance, mean = torch.var_mean(parts, 1, correction=0, keepdim=True)
    if running_mean is not None and running_var is not None:
        shares = momentum * (1 - momentum) ** torch.arange(count - 1, -1, -1, device=maps.device).to(mean)
        unbiased = variance * parts.shape[1] / (parts.shape[1] - 1)
        for running, latest in ((running_mean, mean), (running_var, unbiased)):
            running.mul_((1 - momentum) ** count).add_((shares[:, None] * latest.detach()[:, 0]).sum(0))
    normalised = (parts - mean) * (variance + eps).rsqrt()
    normalised = normalised if weight is None or bias is None else normalised * weight + bias
    return normalised.to(maps.dtype).view(maps.movedim(1, -1).shape).movedim(-1, 1)
