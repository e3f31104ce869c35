"""Making the next steps' batches on spare cores, so that a GPU does not wait for them."""

import os
import signal
from collections.abc import Callable, Generator
from typing import Any

import torch
from torch.utils.data import DataLoader

from ..dataset.workers import can_fork
from .method import Batch

_MAX_WORKERS = 6
_GRACE_SECONDS = 60


def spare_cores(device: torch.device) -> int:
    """Return how many workers to start. On a CPU, the networks need every core."""
    if device.type == "cpu" or not can_fork():
        return 0
    return min(_MAX_WORKERS, len(os.sched_getaffinity(0)) - 1)


def prefetched(load: Callable[[int], Batch], steps: range, workers: int) -> Generator[Batch]:
    """Yield each step's batch. Closing the generator ends the workers; without any, it loads as it goes."""
    if not workers or len(steps) < 2:
        yield from map(load, steps)
        return
    numbers: Any = steps
    yield from DataLoader(
        numbers,
        batch_size=None,
        collate_fn=load,  # type: ignore[arg-type]
        num_workers=workers,
        multiprocessing_context="fork",
        worker_init_fn=_outlast_signals,
        pin_memory=torch.cuda.is_initialized(),
        generator=torch.Generator(),
    )


def _outlast_signals(worker: int) -> None:
    """A scheduler signals every process of a job, and the trainer needs its workers until it has saved."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: signal.alarm(_GRACE_SECONDS))
