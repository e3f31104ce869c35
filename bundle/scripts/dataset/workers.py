"""Working through many files on all cores."""

import multiprocessing
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.utils.data import DataLoader
from tqdm import tqdm

from ..errors import UserError

_ITEMS_PER_WORKER, _CHUNK = 32, 8


def can_fork() -> bool:
    """Only Linux can fork workers safely; a new process would take seconds to import MONAI."""
    return sys.platform == "linux" and not multiprocessing.current_process().daemon


def count_workers(items: int) -> int:
    """Return how many workers this many files repay, which is none or at least two."""
    workers = min(torch.get_num_threads(), items // _ITEMS_PER_WORKER) if can_fork() else 0
    return workers if workers > 1 else 0


def in_chunks[T, R](
    function: Callable[[list[T]], R], items: Sequence[T], *, size: int, workers: int, in_order: bool = True
) -> Iterator[R]:
    """Yield the result for each chunk of items, with a progress bar. No worker outlives this process."""
    dataset: Any = items
    forked: Any = {"multiprocessing_context": "fork", "in_order": in_order} if workers else {}
    loader = DataLoader(
        dataset,
        size,
        collate_fn=lambda chunk: (len(chunk), function(chunk)),
        num_workers=workers,
        generator=torch.Generator(),
        **forked,
    )
    results = iter(loader)  # The workers are forked before the bar starts its thread.
    with tqdm(total=len(items), unit="file", disable=None, leave=False, delay=1) as progress:
        for count, result in results:
            yield result
            progress.update(count)


def attempt_all[T, R](function: Callable[[T], R], items: Sequence[T]) -> Iterator[R | UserError]:
    """Yield each item's result, or its `UserError`, in order. Threads would wait for each other's Python."""

    def attempt(chunk: list[T]) -> list[R | UserError]:
        results: list[R | UserError] = []
        for item in chunk:
            try:
                results.append(function(item))
            except UserError as error:
                results.append(error)
        return results

    for chunk in in_chunks(attempt, items, size=_CHUNK, workers=count_workers(len(items))):
        yield from chunk
