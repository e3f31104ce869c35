"""Running a network in threads of its own, while the caller reads and writes."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

import torch

_GPU_WORKERS, _QUEUED_PER_WORKER = 2, 2


def in_threads[T, R](function: Callable[[T], R], batches: Iterator[T], device: torch.device) -> Iterator[R]:
    """Yield each batch's result in order, reading only a few batches ahead.

    On a CPU each core takes whole batches, which wastes less than sharing every layer among all cores.
    That changes PyTorch's thread count, for the whole process, until the last result is out.
    """
    threads = torch.get_num_threads()
    first = list(islice(batches, threads if device.type == "cpu" else _GPU_WORKERS))
    if len(first) < 2:
        yield from map(function, chain(first, batches))
        return
    own_threads = max(1, threads // len(first))
    pool = ThreadPoolExecutor(len(first), initializer=torch.set_num_threads, initargs=(own_threads,))
    torch.set_num_threads(1)
    try:
        running = (pool.submit(function, batch) for batch in chain(first, batches))
        queue = deque(islice(running, _QUEUED_PER_WORKER * len(first)))
        while queue:
            yield queue.popleft().result()
            queue.extend(islice(running, 1))
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
