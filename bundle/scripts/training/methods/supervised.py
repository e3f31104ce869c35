"""Training on the outlines alone: the baseline that every other method must beat."""

from ...ops.losses import dice_and_entropy
from ..method import Batch, Losses, Method, Stage


class Supervised(Method):
    """Dice plus cross-entropy on labelled images. It never sees an unlabelled one."""

    stages = (Stage(name="training", unlabeled=False),)
    is_replayable = True

    def losses(self, batch: Batch) -> Losses:
        yield {"supervised": dice_and_entropy(self.network(batch["image"]), batch["label"])}
