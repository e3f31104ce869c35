"""What segmentation libraries call deep co-training (after Qiao et al., ECCV 2018)."""

import torch
import torch.nn.functional as F

from ...ops.losses import (
    probabilities,
)
from ..method import Batch, Losses
from .blocks import Ramped


class RotationConsistency(Ramped):
    """Turning an unlabelled image by quarters should turn its prediction. One network, unlike the paper."""

    def losses(self, batch: Batch) -> Losses:
        turns = int(torch.randint(4, (), device="cpu"))
        supervised, predicted = self.one_pass(batch, batch["unlabeled"])
        of_turned = probabilities(self.network(batch["unlabeled"].rot90(turns, (2, 3))))
        turned = predicted.rot90(turns, (2, 3))
        error = (F.mse_loss(turned, of_turned.detach()) + F.mse_loss(of_turned, turned.detach())) / 2
        yield {"supervised": supervised, "consistency": self.weight(batch) * error}
