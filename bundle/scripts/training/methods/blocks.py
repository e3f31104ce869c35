"""What several methods have in common."""

import copy
from typing import Any

import torch
from torch import nn

from ...errors import UserError
from ...hardware import upload
from ...networks.unet import UNet
from ...ops.losses import dice_and_entropy, probabilities
from ...ops.schedules import gaussian_ramp
from ..method import Batch, Method


class Ramped(Method):
    """A method whose unsupervised loss fades in.

    Args:
        final_weight: That loss's weight at the end of the run.
        **common: See `Method`.
    """

    def __init__(self, *, final_weight: float = 0.1, **common: Any) -> None:
        super().__init__(**common)
        self.final_weight = final_weight

    def weight(self, batch: Batch) -> torch.Tensor:
        """Return the unsupervised loss's weight at this step."""
        return self.final_weight * gaussian_ramp(batch["progress"])

    def one_pass(self, batch: Batch, others: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Run the outlined images with others. Return the former's loss and the latter's probabilities."""
        outlined, rest = self.network(torch.cat([batch["image"], others])).split(
            [len(batch["image"]), len(others)]
        )
        return dice_and_entropy(outlined, batch["label"]), probabilities(rest)


class Taught(Method):
    """A method with a `teacher`, which the handler `ema` keeps a moving average of the network."""

    required_handlers: tuple[str, ...] = ("ema",)

    def __init__(self, **common: Any) -> None:
        super().__init__(**common)
        self.teacher = frozen_copy(self.network)

    @torch.no_grad()
    def taught(self, images: torch.Tensor) -> torch.Tensor:
        """Return the teacher's probabilities."""
        return probabilities(self.teacher(images))

    def mixup(self, images: torch.Tensor, beta: float) -> tuple[torch.Tensor, torch.Tensor]:
        """Blend the two halves of a batch, and the teacher's probabilities for them, by Beta(beta, beta)."""
        first, second = images.chunk(2)
        shares = upload(torch.distributions.Beta(beta, beta).sample((len(first), 1, 1, 1)), images.device)
        return second.lerp(first, shares), self.taught(second).lerp(self.taught(first), shares)


def frozen_copy(module: nn.Module) -> nn.Module:
    """Return a copy that no optimiser trains."""
    return copy.deepcopy(module).requires_grad_(False)


def whole_batch(batch: Batch) -> torch.Tensor:
    """Return the outlined images, then the unlabelled ones."""
    return torch.cat([batch["image"], batch["unlabeled"]])


def as_unet(method: Method) -> UNet:
    """Return the network of a method that reaches inside a U-Net, or raise `UserError`."""
    if not isinstance(method.network, UNet):
        raise UserError(f"{type(method).__name__} builds on the U-Net's own layers, so leave out --network.")
    return method.network


def check_pairs(method: Method, labeled: int, unlabeled: int) -> None:
    """Refuse batches that cannot be halved and then paired."""
    if labeled != unlabeled or labeled % 2:
        raise UserError(
            f"{type(method).__name__} halves and pairs its images, so --labeled_batch and --unlabeled_batch "
            f"must be equal and even, not {labeled} and {unlabeled}."
        )


def check_even(method: Method, unlabeled: int) -> None:
    """Refuse unlabelled images that cannot be halved."""
    if unlabeled % 2:
        raise UserError(f"{type(method).__name__} needs an even --unlabeled_batch, not {unlabeled}.")
