"""Time Switch's real self-training step against the literal one, and compare their peak memory.

    python -m benchmarks.step [--steps 8] [--device cuda] [--dataset_dir scans]

Each side has a process of its own, so that neither's memory or allocator settings reach the other.
They take turns, a step at a time, so that a noisy machine slows both. The real step is the `switch-unet`
recipe's, with sampling, augmentation and every method handler; the literal one loads no data.
"""

import argparse
import json
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from multiprocessing import get_context

import torch

_WARM_UP_STEPS = 2
_step: Callable[[], float]


def _start_literal(options: argparse.Namespace) -> None:
    from tests.literal import LiteralTraining

    global _step
    _step = LiteralTraining(options.device, options.size).step


def _start_real(options: argparse.Namespace) -> None:
    from benchmarks.trainers import build

    values = {"recipe": "switch-unet", "image_size": [options.size] * 2, "method#pretraining_share": 0}
    values |= {"dataset_dir": options.dataset_dir, "device": options.device}
    (trainer, _), steps = build(30_000, values), count()

    global _step
    _step = lambda: trainer.take_step(next(steps))["loss"].item()  # noqa: E731


def _time_step() -> float:
    started = time.perf_counter()
    _step()
    return time.perf_counter() - started


def _peak_gigabytes(device: str) -> float:
    if device != "cpu":
        return torch.cuda.max_memory_allocated(device) / 1e9
    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    )


def main() -> None:
    """Print the medians, the peaks and their ratios as JSON."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dataset_dir", help="default: phantoms")
    options = parser.parse_args()
    starts = {"literal": _start_literal, "real": _start_real}
    sides = {
        name: ProcessPoolExecutor(1, get_context("spawn"), start, (options,))
        for name, start in starts.items()
    }
    rounds = [
        {name: side.submit(_time_step).result() for name, side in sides.items()}
        for _ in range(_WARM_UP_STEPS + options.steps)
    ]
    seconds = {name: statistics.median(times[name] for times in rounds[_WARM_UP_STEPS:]) for name in sides}
    peaks = {name: side.submit(_peak_gigabytes, options.device).result() for name, side in sides.items()}
    for side in sides.values():
        side.shutdown()
    ratios = {
        "speedup": seconds["literal"] / seconds["real"],
        "memory_share": peaks["real"] / peaks["literal"],
    }
    print(json.dumps({"seconds_per_step": seconds, "peak_gigabytes": peaks, **ratios}, indent=2))


if __name__ == "__main__":
    main()
