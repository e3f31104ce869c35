"""Deep adversarial network (Zhang et al., MICCAI 2017)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from ..engine.method import Batch, Losses, Method, OptimizerFactory, Update
from ..networks.modes import evaluating
from ..ops.losses import dice_and_entropy
from ..ops.schedules import constant, gaussian_ramp


class DeepAdversarialNetwork(Method):
    """The segmenter learns to make its masks of unlabelled images pass for those of labelled ones.

    Args:
        discriminator: Gives two logits, unlabelled then labelled, from probabilities and images.
        discriminator_optimizer: Its optimiser, which keeps a constant rate.
        adversarial_weight: The final weight of the ramped adversarial loss.
        **common: See `Method`.
    """

    def __init__(
        self,
        *,
        discriminator: nn.Module,
        discriminator_optimizer: OptimizerFactory,
        adversarial_weight: float = 0.1,
        **common: Any,
    ) -> None:
        super().__init__(**common)
        self.discriminator = discriminator
        self.discriminator_optimizer = discriminator_optimizer
        self.adversarial_weight = adversarial_weight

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
        count = len(batch["image"])
        logits = self.network(torch.cat([batch["image"], batch["unlabeled"]]))
        with evaluating(self.discriminator):
            verdict = self.discriminator(logits[count:].contiguous().softmax(1), batch["unlabeled"])
        weight = self.adversarial_weight * gaussian_ramp(batch["progress"])
        yield {
            "supervised": dice_and_entropy(logits[:count], batch["label"]),
            "adversarial": weight * -verdict.float().log_softmax(1)[:, 1].mean(),
        }

    def discriminator_losses(self, batch: Batch) -> Losses:
        """Tell labelled from unlabelled images by the updated segmenter's output; true masks play no part."""
        images = torch.cat([batch["image"], batch["unlabeled"]])
        with torch.no_grad(), evaluating(self.network):
            probabilities = self.network(images).contiguous().softmax(1)
        is_labeled = torch.arange(len(images), device=images.device) < len(batch["image"])
        yield {"discriminator": F.cross_entropy(self.discriminator(probabilities, images), is_labeled.long())}
