"""Count the tensor operations that a self-training step would send to a GPU, without one.

    python -m benchmarks.operations [switch] [switch-unet]

A CPU takes the GPU's branches, in bfloat16, with networks of the true depth but narrow. Views and allocations
launch nothing, and are left out. So is the loading of a batch, which workers do on the host.
"""

import argparse
import json
from collections import Counter
from typing import Any
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.trainers import build
from sonoswitch.scripts.networks.activation import LeakyDropout
from tests.tape import joining_passes, taping

_NARROW = {
    "switch": {"image_size": 224, "network_def#width": 16, "network_def#heads": 2},
    "switch-unet": {"image_size": 256, "network_def#widths": [2] * 5},
}
_FREE = ("empty", "new_empty", "_unsafe_view", "lift_fresh", "_record_function", "_local_scalar", "promote")
_STEPS, _LISTED = 4, 12


class Counting(TorchDispatchMode):
    """Counts operations by name."""

    def __init__(self) -> None:
        super().__init__()
        self.counts = Counter[str]()

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = operation.overloadpacket.__name__
        is_view = operation.is_view or torch.Tag.inplace_view in operation.tags
        self.counts[name] += not (is_view or name.startswith(_FREE))
        return operation(*args, **kwargs or {})


def count(recipe: str) -> Counter[str]:
    """Return the operations of a few steps, after a first one that makes the optimiser's state."""
    values = {"recipe": recipe, "device": "cpu", "amp": True, "method#pretraining_share": 0}
    trainer, _ = build(100, values | {"train#handlers": []} | _NARROW[recipe])
    dropout = patch.object(
        LeakyDropout,
        "_fused",
        lambda self, maps: torch.native_dropout(F.leaky_relu_(maps), self.rate, True)[0],
    )
    with taping(), joining_passes(), dropout:
        trainer.take_step(0)
        batches = {step: trainer._load(step) for step in range(1, 1 + _STEPS)}
        with patch.object(trainer, "_load", batches.get), Counting() as counting:
            for step in batches:
                trainer.take_step(step)
    return counting.counts


def main() -> None:
    """Print each recipe's operations a step, and the commonest, as JSON."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("recipes", nargs="*", default=list(_NARROW))
    for recipe in parser.parse_args().recipes:
        counts = count(recipe)
        commonest = {name: number // _STEPS for name, number in counts.most_common(_LISTED)}
        print(json.dumps({"recipe": recipe, "operations": counts.total() // _STEPS, "commonest": commonest}))


if __name__ == "__main__":
    main()
