"""Carrying out one of a method's updates."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import nn

from .. import ranks
from .method import Batch, Update


class UpdateRunner:
    """An update with its live optimiser, for the length of one stage.

    Processes average their gradients once, after the last group of losses. `DistributedDataParallel` would
    do so for each group, and only for networks that are run through their `forward`.
    """

    def __init__(
        self,
        update: Update,
        device: torch.device,
        autocast: Callable[[], AbstractContextManager[Any]],
        *,
        capturable: bool = False,
    ) -> None:
        self._update, self._autocast = update, autocast
        self._parameters = [p for module in update.modules for p in module.parameters() if p.requires_grad]
        by_scale = _by_rate_scale(update.modules, self._parameters)
        self._optimizer = update.optimizer([{"params": group} for group in by_scale.values()])
        self._full_rates = [scale * self._optimizer.defaults["lr"] for scale in by_scale]
        for group in self._optimizer.param_groups:
            # A replayed CUDA graph sees a new rate only if it lives in a device tensor.
            group["lr"] = torch.tensor(group["lr"], device=device)
            if capturable and "capturable" in group:
                group["capturable"] = True

    def follow_schedule(self, progress: float) -> None:
        """Set the learning rate for a step at this share of the stage."""
        for group, rate in zip(self._optimizer.param_groups, self._full_rates, strict=True):
            group["lr"].fill_(rate * self._update.schedule(progress))

    def __call__(self, batch: Batch) -> dict[str, torch.Tensor]:
        """Backpropagate each group of losses, step the optimiser and return the detached losses."""
        totals: dict[str, Any] = defaultdict(int)
        groups = self._update.losses(batch)
        while True:
            with self._autocast():
                losses = next(groups, None)
            if losses is None:
                break
            torch.stack(list(losses.values())).sum().backward(inputs=self._parameters)
            for name, loss in losses.items():
                totals[name] += loss.detach()
        ranks.average(p.grad for p in self._parameters if p.grad is not None)
        if self._update.max_grad_norm is not None:
            nn.utils.clip_grad_norm_(self._parameters, self._update.max_grad_norm)
        self._optimizer.step()
        self._optimizer.zero_grad()
        return totals

    def state_dict(self) -> dict[int, Any]:
        """Return the optimiser's moments. Its settings belong to the config."""
        return self._optimizer.state_dict()["state"]

    def load_state_dict(self, state: dict[int, Any]) -> None:
        self._optimizer.load_state_dict({**self._optimizer.state_dict(), "state": state})


def _by_rate_scale(
    modules: Sequence[nn.Module], parameters: list[nn.Parameter]
) -> dict[float, list[nn.Parameter]]:
    """Group parameters by their share of the learning rate, which a network may give in `rate_scales`."""
    scales = {
        parameter: scale
        for network in nn.ModuleList(modules).modules()
        for module, scale in getattr(network, "rate_scales", list)()
        for parameter in module.parameters()
    }
    groups = defaultdict(list)
    for parameter in parameters:
        groups[scales.get(parameter, 1.0)].append(parameter)
    return groups
