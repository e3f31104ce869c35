"""Mean teacher (Tarvainen and Valpola, NeurIPS 2017)."""

import torch.nn.functional as F

from ...ops.perturbations import (
    noisy,
)
from ..method import Batch, Losses
from .blocks import Ramped, Taught

_DELAY = 1 / 30


class MeanTeacher(Ramped, Taught):
    """The student's probabilities follow the teacher's for a noisy copy, after the first 30th of the run."""

    def losses(self, batch: Batch) -> Losses:
        supervised, predicted = self.one_pass(batch, batch["unlabeled"])
        error = F.mse_loss(predicted, self.taught(noisy(batch["unlabeled"])))
        yield {
            "supervised": supervised,
            "consistency": self.weight(batch) * (batch["progress"] >= _DELAY) * error,
        }
