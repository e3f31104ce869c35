"""What the engine asks of a training method."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

Batch = dict[str, torch.Tensor]
"""`image`, `label`, `progress`, `unlabeled` if the stage asks for it, and whatever handlers add."""

Losses = Iterator[dict[str, torch.Tensor]]
"""Groups of named, weighted scalar losses. Each group is backpropagated before the next is computed,
so a method whose loss has independent parts holds the activations of only one at a time."""

OptimizerFactory = Callable[..., torch.optim.Optimizer]
Schedule = Callable[[float], float]


@dataclass(frozen=True, kw_only=True)
class Stage:
    """A stretch of training with fresh optimisers and a schedule of its own.

    Attributes:
        name: Shown in the progress bar.
        share: Its steps, relative to the other stages'.
        cost: The rough work of one of its steps, relative to theirs; only for showing the time left.
        unlabeled: Whether its batches hold unlabelled images.
        from_best: Whether it starts from the best validated weights, not the latest.
    """

    name: str
    share: float = 1.0
    cost: float = 1.0
    unlabeled: bool = True
    from_best: bool = False


@dataclass(frozen=True, kw_only=True)
class Update:
    """One optimiser step: `losses` changes the parameters of `modules` and no others."""

    losses: Callable[[Batch], Losses]
    modules: Sequence[nn.Module]
    optimizer: OptimizerFactory
    schedule: Schedule
    max_grad_norm: float | None = None


class Method(nn.Module):
    """Owns the networks, heads and state of one way to train.

    A subclass with one optimiser only defines `losses`. Under `torchrun`, each process gives it a part of
    the batch, and the losses of a step must reach the same parameters in all of them.

    Args:
        network: The segmenter.
        optimizer: Builds an optimiser from parameter groups.
        schedule: The factor on the learning rate, from the share of the stage that is done.
        max_grad_norm: Gradients longer than this are shortened to it.
    """

    stages: Sequence[Stage] = (Stage(name="training"),)
    required_handlers: Sequence[str] = ()
    """The `method_handlers` without which it would train nothing, or nonsense."""
    is_replayable = False
    """Whether a CUDA graph may repeat its losses: they draw nothing on the host, and read no value back."""

    def __init__(
        self,
        *,
        network: nn.Module,
        optimizer: OptimizerFactory,
        schedule: Schedule,
        max_grad_norm: float | None = None,
    ) -> None:
        super().__init__()
        self.network = network
        self.optimizer = optimizer
        self.schedule = schedule
        self.max_grad_norm = max_grad_norm

    def losses(self, batch: Batch) -> Losses:
        """Compute the losses of one step."""
        raise NotImplementedError

    def updates(self) -> list[Update]:
        """List the optimiser steps of one training step, in order."""
        return [self.main_update(self)]

    def main_update(self, *modules: nn.Module) -> Update:
        """Return the update in which `losses` trains these modules with the recipe's optimiser."""
        return Update(
            losses=self.losses,
            modules=modules,
            optimizer=self.optimizer,
            schedule=self.schedule,
            max_grad_norm=self.max_grad_norm,
        )

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Pass each network through `torch.compile`. A method has no `forward` of its own."""
        for network in self.children():
            network.compile(*args, **kwargs)

    def candidates(self) -> dict[str, nn.Module]:
        """Name the networks that validation may choose from. Without validation, the first is kept."""
        return {"network": self.network}

    def check_batch(self, labeled: int, unlabeled: int) -> None:
        """Raise `UserError` if the method cannot work with these batch sizes."""
