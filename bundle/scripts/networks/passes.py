"""Running several batches through a network, each with batch statistics of its own."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn
from torch.overrides import TorchFunctionMode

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
            maps, *rest = args
            return torch.cat([function(part, *rest, **kwargs or {}) for part in maps.chunk(self.count)])
        return function(*args, **kwargs or {})
