"""A recorder that does on any device what a CUDA graph does: it repeats operations, and no Python."""

from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from sonoswitch.scripts.networks import passes
from sonoswitch.scripts.ops import regions
from sonoswitch.scripts.training import replay


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation is torch.ops.aten._local_scalar_dense.default:
            raise RuntimeError("a recorded step may not read a value back")
        result = operation(*args, **kwargs or {})
        if operation.namespace == "aten":
            self.calls.append((operation, (args, kwargs or {}), result))
        return result

    @torch.no_grad()
    def replay(self, outputs):
        fresh = {}
        for operation, given, recorded in self.calls:
            args, kwargs = tree_map_only(torch.Tensor, lambda tensor: fresh.get(id(tensor), tensor), given)
            pairs = zip(tree_leaves(recorded), tree_leaves(operation(*args, **kwargs)), strict=True)
            fresh.update((id(old), new) for old, new in pairs)
        for tensor in outputs.values():
            tensor.copy_(fresh[id(tensor)])


def record_tape(work):
    with Tape() as tape:
        outputs = work()
    return lambda: tape.replay(outputs), outputs


@contextmanager
def joining_passes():
    """Let a CPU join a step's passes, as a GPU does."""
    passes.JOINING_DEVICES.add("cpu")
    try:
        yield
    finally:
        passes.JOINING_DEVICES.remove("cpu")


@contextmanager
def taping():
    """Let trainers on a CPU take `cuda_graph`, and a GPU's largest-region filter. Yield the recordings."""
    tapes = []
    with (
        patch.dict(replay.RECORDERS, cpu=lambda work: tapes.append(record_tape(work)) or tapes[-1]),
        patch.object(regions, "largest_by_scan", regions.largest_by_merging),
    ):
        yield tapes
