"""Check and time the GPU path within 8 minutes, with no data, weights, MLflow or network.

    python -m benchmarks.gpu [--device cuda] [--small] [switch-unet] [switch]

Each trial has a process of its own, so that a crash or a slow compilation costs only that trial, and prints
a line of JSON as it ends. The exit status is 1 if a check or a trial fails. On a CPU, a tape of operations
stands in for the CUDA graph: that checks the logic, and its times mean nothing.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import replace
from itertools import product
from multiprocessing import active_children, get_context
from typing import Any

import numpy as np
import torch

from benchmarks.trainers import build
from sonoswitch.scripts.training.tuning import compile_networks
from tests.literal import LiteralTraining
from tests.tape import taping

Figures = dict[str, Any]

_DEADLINE_SECONDS, _TRIAL_SECONDS = 460, 150
_SIZES = {"switch-unet": 256, "switch": 224}
_TUNINGS = {
    "float32": {"amp": False},
    "float32 graphs": {"amp": False, "cuda_graph": True},
    "default": {},
    "graphs": {"cuda_graph": True},
    "compiled graphs": {"cuda_graph": True, "compile": True},
}
_SWITCH_BASELINE = ("switch", "float32")
_COUNTED_STEPS = 4
_SMALL_ENCODER = {"network_def#width": 16, "network_def#heads": 2, "network_def#depth": 4}
_REPLAYED_STEPS, _MIN_AGREEMENT = 50, 0.999


def _values(options: argparse.Namespace, recipe: str, tuning: str) -> dict[str, Any]:
    values = {"recipe": recipe, "device": options.device, "image_size": _SIZES[recipe]}
    values |= {"method#pretraining_share": 0, "train#handlers": []} | _TUNINGS[tuning]
    if options.small:
        values |= {"labeled_batch": 2, "unlabeled_batch": 2}
        values |= {"image_size": 32, "phantoms#count": 24, "phantoms#outlined": 20}
        values |= _SMALL_ENCODER if recipe == "switch" else {}
    return values


def _seconds_each(options: argparse.Namespace, work: Callable[[], object], warm_up: int, timed: int) -> float:
    """Wait for the device only at the ends, as training does."""
    marks = []
    for calls in (1, 2) if options.small else (warm_up, timed):
        for _ in range(calls):
            work()
        if options.device != "cpu":
            torch.cuda.synchronize(options.device)
        marks.append(time.perf_counter())
    return (marks[1] - marks[0]) / calls


def _time(options: argparse.Namespace, step: Callable[[], object]) -> Figures:
    """Return a step's wall time, and the number and time of the kernels and copies that it runs on a GPU."""
    seconds = _seconds_each(options, step, 24, 60)
    if options.device == "cpu":
        return {"seconds_per_step": seconds}
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        _seconds_each(options, step, 0, _COUNTED_STEPS)
    kernels = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    busy = sum(kernel.device_time for kernel in kernels) / 1e6 / _COUNTED_STEPS
    return {"seconds_per_step": seconds, "busy_seconds": busy, "kernels": len(kernels) / _COUNTED_STEPS}


def _time_literal(options: argparse.Namespace) -> Figures:
    return _time(options, LiteralTraining(options.device, *(32, 2) if options.small else (256, 8)).step)


def _time_step(options: argparse.Namespace, recipe: str, tuning: str) -> Figures:
    trainer, config = build(30_000, _values(options, recipe, tuning))
    if config["compile"] and not options.small:
        compile_networks(trainer.method)
    with closing(trainer.take_steps(range(30_000))) as steps:
        return _time(options, lambda: next(steps))


def _check_replay(options: argparse.Namespace, recipe: str) -> Figures:
    """A GPU's sums have no fixed order, so two eager runs say how far apart equal runs may end."""
    moves = []
    for tuning in ("float32", "float32", "float32 graphs"):
        trainer, _ = build(_REPLAYED_STEPS, _values(options, recipe, tuning))
        start = _flat(trainer.method)
        trainer.run()
        moves.append(_flat(trainer.method) - start)
    noise, error = (((move - moves[0]).norm() / moves[0].norm()).item() for move in moves[1:])
    return {"eager_to_eager": noise, "replayed_to_eager": error, "passed": error <= 3 * noise + 1e-3}


def _flat(module: torch.nn.Module) -> torch.Tensor:
    return torch.cat([parameter.detach().flatten() for parameter in module.parameters()])


def _check_masks(options: argparse.Namespace, recipe: str) -> Figures:
    """Train until there are masks to compare. Then time the inference of each batch size."""
    trainer, config = build(
        60 if options.small else 200, _values(options, recipe, "default") | {"method#pretraining_share": 1}
    )
    trainer.run()
    scans = [sample.prepared for sample in config["train#dataset"].test]
    items = [item for scan in scans for item in scan.items]
    here, seconds = config["predictor"], {}
    masks = np.stack([result.masks for result in here.examine_all(scans)])
    for size in (1, 4) if options.small else (1, 16, 32, 64):
        sized, many = replace(here, batch_size=size), (items * 512)[: 8 if options.small else 512]
        seconds[size] = _seconds_each(options, lambda p=sized, i=many: list(p.outputs(i)), 1, 1) / len(many)
    on_cpu = np.stack(
        [result.masks for result in replace(here, device=torch.device("cpu")).examine_all(scans)]
    )
    marked = float(on_cpu.mean())
    agreement = float(2 * (masks & on_cpu).sum() / max(1, masks.sum() + on_cpu.sum()))
    passed = agreement >= _MIN_AGREEMENT and 0 < marked < 1
    return {"dice": agreement, "marked": marked, "passed": passed, "seconds_per_image_by_batch": seconds}


def trials(options: argparse.Namespace) -> Iterator[tuple[Callable[..., Figures], tuple[str, ...]]]:
    """Yield each trial with its arguments, the slowest to start last."""
    yield _time_literal, ()
    if "switch" in options.recipes:
        yield _time_step, _SWITCH_BASELINE
    yield from ((_time_step, pair) for pair in product(options.recipes, ("default", "graphs")))
    yield from ((check, (recipe,)) for recipe in options.recipes for check in (_check_replay, _check_masks))
    yield from ((_time_step, (recipe, "compiled graphs")) for recipe in options.recipes)


def run(trial: Callable[..., Figures], options: argparse.Namespace, words: tuple[str, ...]) -> Figures:
    """Return a trial's figures."""
    with taping() if options.device == "cpu" else nullcontext():
        return trial(options, *words)


def main() -> None:
    """Run each trial in a process of its own."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("recipes", nargs="*", default=list(_SIZES))
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--small", action="store_true", help="tiny sizes; always so on a CPU")
    options = parser.parse_args()
    options.small |= options.device == "cpu"
    context = get_context("forkserver" if options.device == "cpu" else "spawn")  # CUDA survives no fork.
    context.set_forkserver_preload(["sonoswitch.api"])
    deadline, baselines, failed = time.monotonic() + _DEADLINE_SECONDS, {}, False
    for trial, words in trials(options):
        with ProcessPoolExecutor(1, context) as process:
            try:
                patience = max(0, min(_TRIAL_SECONDS, deadline - time.monotonic()))
                figures = process.submit(run, trial, options, words).result(patience)
            except Exception as error:
                figures = {"passed": False, "error": repr(error), "cause": str(error.__cause__)[-1500:]}
                for child in active_children():
                    child.kill()
        if seconds := figures.get("seconds_per_step"):
            recipe = words[0] if words else "switch-unet"
            if words in ((), _SWITCH_BASELINE):
                baselines[recipe] = seconds
            elif recipe in baselines:
                figures["speedup"] = baselines[recipe] / seconds
        failed |= not figures.get("passed", True)
        print(json.dumps({"trial": " ".join([trial.__name__.lstrip("_"), *words]), **figures}), flush=True)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
