"""Decoding many files on all cores."""

import multiprocessing
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import torch
from torch.utils.data import DataLoader
from tqdm import tqdm

from ..errors import UserError

T = TypeVar("T")
R = TypeVar("R")

_ITEMS_PER_WORKER, _CHUNK = 32, 8


def attempt_all(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R | UserError]:
    """Yield each item's result, or its `UserError`, in order.

    Threads would wait for each other's Python. Only Linux can fork workers safely; a new process would
    take seconds to import MONAI.
    """

    def attempt(chunk: list[T]) -> list[R | UserError]:
        results: list[R | UserError] = []
        for item in chunk:
            try:
                results.append(function(item))
            except UserError as error:
                results.append(error)
        return results

    can_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    workers = min(torch.get_num_threads(), len(items) // _ITEMS_PER_WORKER) if can_fork else 0
    dataset: Any = items
    forked = {"num_workers": workers, "multiprocessing_context": "fork"} if workers > 1 else {}
    chunks = iter(DataLoader(dataset, _CHUNK, collate_fn=attempt, generator=torch.Generator(), **forked))  # type: ignore[arg-type]
    with tqdm(total=len(items), unit="file", disable=None, leave=False, delay=1) as progress:
        for chunk in chunks:
            yield from chunk
            progress.update(len(chunk))
