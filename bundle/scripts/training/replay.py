"""Running part of a step as a CUDA graph, which spares the host the launch of each kernel."""

import gc
from collections import Counter
from collections.abc import Callable, Hashable

import torch

Tensors = dict[str, torch.Tensor]
Recorder = Callable[[Callable[[], Tensors]], tuple[Callable[[], None], Tensors]]
"""Does some work once. Returns a function that repeats its tensor operations, and the tensors they fill."""

_WARM_UP_CALLS = 3  # Optimisers make their state, and libraries compile and choose their kernels.


def _record_cuda_graph(work: Callable[[], Tensors]) -> tuple[Callable[[], None], Tensors]:
    gc.collect()  # An earlier run's graphs must not be freed amid this capture.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        outputs = work()
    graph.replay()  # A capture runs nothing.
    return graph.replay, outputs


RECORDERS: dict[str, Recorder] = {"cuda": _record_cuda_graph}


class Replayed:
    """A function of named tensors, recorded once for each set of shapes and then replayed.

    A replay runs no Python. So all that changes between calls must be among the inputs, or in tensors
    that are changed in place, and the function may read no value back from the device.
    """

    def __init__(self, function: Callable[[Tensors], Tensors], recorder: Recorder) -> None:
        self._function, self._recorder = function, recorder
        self._calls = Counter[Hashable]()
        self._records: dict[Hashable, tuple[Tensors, Callable[[], None], Tensors]] = {}

    def __call__(self, inputs: Tensors) -> Tensors:
        shapes = tuple((name, tensor.shape, tensor.dtype) for name, tensor in inputs.items())
        self._calls[shapes] += 1
        if self._calls[shapes] <= _WARM_UP_CALLS:
            return self._function(inputs)
        if shapes in self._records:
            fixed, replay, outputs = self._records[shapes]
            for name, tensor in inputs.items():
                fixed[name].copy_(tensor)
            replay()
        else:
            fixed = _copies(inputs)
            replay, outputs = self._recorder(lambda: self._function(fixed))
            self._records[shapes] = fixed, replay, outputs
        return _copies(outputs)


def _copies(tensors: Tensors) -> Tensors:
    return {name: tensor.clone() for name, tensor in tensors.items()}
