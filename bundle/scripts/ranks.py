"""Several processes under `torchrun`.

The first runs a workflow as if it were alone. The others wait until it calls `together`, so a workflow
needs no test of its rank, and only the first one writes its results. With one process, all this is idle.
"""

import atexit
import gc
import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import Any

import torch
import torch.distributed as dist

from .errors import UserError

_IDLE_PATIENCE = timedelta(days=2)  # The first may read a large archive for hours.
_STEP_PATIENCE = timedelta(minutes=20)
_in_step = True  # False amid a shared call, and after one that failed.


def own() -> int:
    """Return this process's rank, from 0."""
    return dist.get_rank() if dist.is_initialized() else 0


def count() -> int:
    """Return the number of processes."""
    return dist.get_world_size() if dist.is_initialized() else 1


def lead[T](work: Callable[[], T]) -> T:
    """Do the work in the first process, with the others at its call. All return its result."""
    global _in_step
    _in_step = True
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not dist.is_initialized():
        dist.init_process_group("gloo", timeout=_IDLE_PATIENCE)
        atexit.register(_leave)
    if own():
        return _follow()
    try:
        result = work()
    except Exception:
        if _in_step:  # Otherwise the others are amid their share, and learn of it when this process ends.
            from_first(("failed", None))
        raise
    return from_first(("done", result))[1]


def _leave() -> None:
    """NCCL would wait here for processes that are still at work, and for graphs that are not yet freed."""
    if _in_step or not torch.cuda.is_initialized():
        gc.collect()
        dist.destroy_process_group()


def _follow() -> Any:
    logging.getLogger("sonoswitch").setLevel(logging.ERROR)
    while (message := from_first(("", None)))[0] == "call":
        _call(*message[1])  # type: ignore[misc]
    if message[0] == "failed":
        raise UserError(f"Process {own()} stops, since the first one did. Its message says why.")
    return message[1]


def together[**P, T](function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> list[T]:
    """From the first process, call a function in all of them, and return their results by rank.

    The others get pickled copies of the arguments.
    """
    from_first(("call", (function, args, kwargs)))
    return _call(function, args, kwargs)


def _call[T](function: Callable[..., T], args: Sequence[Any], kwargs: dict[str, Any]) -> list[T]:
    global _in_step
    _in_step = False
    results = gather(function(*args, **kwargs))
    _in_step = True
    return results


def share[T](items: Sequence[T]) -> Sequence[T]:
    """Return this process's part of the items. Each is in exactly one part."""
    return items[own() :: count()]


def from_first[T](value: T) -> T:
    """Return the first process's value."""
    values = [value]
    if count() > 1:
        with _connected():
            dist.broadcast_object_list(values)
    return values[0]


def gather[T](value: T) -> list[T]:
    """Return every process's value, by rank."""
    values = [value] * count()
    if count() > 1:
        with _connected():
            dist.all_gather_object(values, value)
    return values


def average(tensors: Iterable[torch.Tensor]) -> None:
    """Replace each tensor with its mean over the processes."""
    _exchange(tensors, lambda flat: dist.all_reduce(flat.div_(count()), group=_tensor_group()))


def copy_first(tensors: Iterable[torch.Tensor]) -> None:
    """Replace each tensor with the first process's."""
    _exchange(tensors, lambda flat: dist.broadcast(flat, 0, _tensor_group()))


@cache
def _tensor_group() -> Any:
    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
    return dist.new_group(backend=backend, timeout=_STEP_PATIENCE)


@torch.no_grad()
def _exchange(tensors: Iterable[torch.Tensor], collective: Callable[[torch.Tensor], object]) -> None:
    """Send all tensors of one type as one message, since each message has a fixed cost."""
    by_type = defaultdict(list)
    for tensor in tensors if count() > 1 else ():
        by_type[tensor.dtype].append(tensor)
    for group in by_type.values():
        flat = torch.cat([tensor.flatten() for tensor in group])
        with _connected():
            collective(flat)
        for tensor, part in zip(group, flat.split([tensor.numel() for tensor in group]), strict=True):
            tensor.copy_(part.view_as(tensor))


@contextmanager
def _connected() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise UserError(
            f"Process {own()} has lost another process of this job ({str(error)[:200]}). "
            "If that one gave no cause, the same command goes on."
        ) from error
