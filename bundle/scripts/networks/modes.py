"""Changing how a network runs, for a while."""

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


@contextmanager
def keeping_statistics(network: nn.Module) -> Iterator[None]:
    """Let batch norm use each batch's own statistics without adding them to its running ones."""
    norms = [m for m in network.modules() if isinstance(m, nn.BatchNorm2d) and m.track_running_stats]
    for norm in norms:
        norm.track_running_stats = False
    try:
        yield
    finally:
        for norm in norms:
            norm.track_running_stats = True
