"""Lending a network on a GPU to forked workers, which cannot use CUDA themselves."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from multiprocessing import Pipe
from multiprocessing.connection import Connection

import torch
from monai.inferers import SimpleInferer
from torch import nn

from ..model.backend import Outputs
from .predictor import Predictor

FORKING_DEVICES = {"cpu"}
"""Where each worker runs the network itself."""

_BATCH_SIZE = 16


@contextmanager
def served(predictor: Predictor, workers: int) -> Iterator[Callable[[int], Predictor]]:
    """Yield a function that gives each worker, by its number, the predictor to use after the fork."""
    if predictor.device.type in FORKING_DEVICES:
        yield lambda _: replace(predictor, threaded=False)
        return
    near_ends, far_ends = zip(*(Pipe() for _ in range(workers)), strict=True)
    turn = threading.Lock()  # Only one batch at a time takes the GPU's memory.
    for end in near_ends:
        threading.Thread(target=_serve, args=(predictor, end, turn), daemon=True).start()

    def borrow(worker: int) -> Predictor:
        for end in near_ends:  # Or a worker would wait for ever for a parent that was killed.
            end.close()
        return replace(
            predictor,
            network=_Borrowed(far_ends[worker]),
            inferer=SimpleInferer(),
            device=torch.device("cpu"),
            batch_size=predictor.batch_size or _BATCH_SIZE,
            threaded=False,
        )

    try:
        yield borrow
    finally:
        for end in far_ends:
            end.close()


def _serve(predictor: Predictor, connection: Connection, turn: threading.Lock) -> None:
    with connection, suppress(EOFError, OSError):
        while True:
            images = torch.from_numpy(connection.recv())
            try:
                with turn:
                    answer: object = {name: value.numpy() for name, value in predictor.run(images).items()}
            except Exception as error:  # The worker raises it, and so it reaches the caller.
                answer = error
            connection.send(answer)


class _Borrowed(nn.Module):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection = lambda: connection  # A backend copies its network, but not a function.

    def outputs(self, images: torch.Tensor) -> Outputs:
        self._connection().send(images.numpy())
        if isinstance(answer := self._connection().recv(), Exception):
            raise answer
        return {name: torch.from_numpy(value) for name, value in answer.items()}
