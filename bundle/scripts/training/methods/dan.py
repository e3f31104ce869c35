"""Deep adversarial network (Zhang et al., MICCAI 2017)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from ...networks.modes import evaluating
from ...ops.losses import probabilities
from ...ops.schedules import constant
from ..method import Batch, Losses, OptimizerFactory, Update
from .blocks import Ramped, whole_batch


class DeepAdversarialNetwork(Ramped):
    """The segmenter learns to make its masks of unlabelled images pass for those of labelled ones.

    Args:
        discriminator: Gives two logits, unlabelled then labelled, from probabilities and images.
        discriminator_optimizer: Its optimiser, which keeps a constant rate.
        **common: See `Ramped`.
    """

    def __init__(
        self,
        *,
        discriminator: nn.Module,
        discriminator_optimizer: OptimizerFactory,
        **common: Any,
    ) -> None:
        super().__init__(**common)
        self.discriminator = discriminator
        self.discriminator_optimizer = discriminator_optimizer

    def updates(self) -> list[Update]:
        return [
            self.main_update(self.network),
            Update(
                losses=self.discriminator_losses,
                modules=[self.discriminator],
                optimizer=self.discriminator_optimizer,
                schedule=constant,
            ),
        ]

    def losses(self, batch: Batch) -> Losses:
        supervised, predicted = self.one_pass(batch, batch["unlabeled"])
        yield {
            "supervised": supervised,
            "adversarial": self.weight(batch) * self.giveaway(predicted, batch["unlabeled"]),
        }

    def giveaway(self, predicted: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
        """Return the discriminator's cross-entropy against the claim that these images are labelled."""
        with evaluating(self.discriminator):
            return -self.discriminator(predicted, images).float().log_softmax(1)[:, 1].mean()

    def discriminator_losses(self, batch: Batch) -> Losses:
        """Tell labelled from unlabelled images by the updated segmenter's output; true masks play no part."""
        images = whole_batch(batch)
        with torch.no_grad(), evaluating(self.network):
            predicted = probabilities(self.network(images))
        is_labeled = torch.arange(len(images), device=images.device) < len(batch["image"])
        yield {"discriminator": F.cross_entropy(self.discriminator(predicted, images), is_labeled.long())}
