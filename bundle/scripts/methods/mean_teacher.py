"""Mean teacher (Tarvainen and Valpola, NeurIPS 2017)."""

import torch.nn.functional as F

from ..engine.method import Batch, Losses
from ..ops.perturbations import (
    noisy,
)
from .blocks import Ramped, Taught

_DELAY = 1 / 30


class MeanTeacher(Ramped, Taught):
    """The student's probabilities follow the teacher's for a noisy copy, after the first 30th of the run."""

    def losses(self, batch: Batch) -> Losses:
        supervised, chances = self.one_pass(batch, batch["unlabeled"])
        error = F.mse_loss(chances, self.taught(noisy(batch["unlabeled"])))
        yield {
            "supervised": supervised,
            "consistency": self.weight(batch) * (batch["progress"] >= _DELAY) * error,
        }
