"""Running a network in eval mode for a while."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """Switch to eval mode, and back afterwards. Unlike MONAI's `eval_mode`, gradients still flow."""
    was_training = network.training
    network.eval()
    try:
        yield
    finally:
        network.train(was_training)
