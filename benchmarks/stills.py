"""Time `inference` from file to file on many 800 x 600 stills.

    python -m benchmarks.stills MODEL [--files 2000] [--device cuda] [--cores 1 2] [--no_network]

The stills are enlarged phantoms, or the pictures in `--pictures`, with fresh speckle, as PNG. The time is
that of `api.run`, with the model's loading, the tables and the report, but not Python's imports.
"""

import argparse
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image

from sonoswitch import api
from sonoswitch.scripts.dataset.phantoms import Phantoms
from sonoswitch.scripts.hardware import reuse_freed_memory
from sonoswitch.scripts.model.backend import Backend, Outputs

_SIZE = (800, 600)
_WARM_UP_FILES = 8


def write_stills(pictures: Path, folder: Path, count: int) -> Path:
    """Fill a folder with stills that all differ."""
    sources = [path for path in sorted(pictures.rglob("*.png")) if "_mask" not in path.name]
    folder.mkdir()

    def write(number: int) -> None:
        with Image.open(sources[number % len(sources)]) as source:
            pixels = np.asarray(source.convert("L").resize(_SIZE))
        speckle = np.random.default_rng(number).normal(1, 0.03, pixels.shape)
        Image.fromarray((pixels * speckle).clip(0, 255).astype(np.uint8)).save(folder / f"{number}.png")

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(write, range(count)))
    return folder


def _without_network(model: str) -> object:
    """Give each image the outputs of one pass, with a disc for its logits."""
    predictor = api.load_model(model, device="cpu")
    image = predictor.preprocessing({"image": np.zeros(_SIZE[::-1], np.float32)})["image"].as_tensor()
    outputs = predictor.run(image[None])
    rows, columns = (torch.linspace(-1, 1, side) for side in image.shape[1:])
    outputs["pred"].zero_()[0, 1] = 100 * (0.1 - rows[:, None] ** 2 - columns**2)
    outputs["presence"].fill_(1)

    def repeat(backend: Backend, images: torch.Tensor) -> Outputs:
        return {name: value.expand(len(images), *value.shape[1:]) for name, value in outputs.items()}

    return patch.object(Backend, "outputs", repeat)


def _seconds(options: argparse.Namespace, stills: Path) -> float:
    values = {"model": options.model, "device": options.device, "evaluator#settle_seconds": 0}
    with TemporaryDirectory() as output:
        started = time.perf_counter()
        api.run("inference", dataset_dir=stills, output_dir=output, **values)
        return time.perf_counter() - started


def main() -> None:
    """Print the files a second for each number of cores, as JSON."""
    cores = sorted(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model")
    parser.add_argument("--files", type=int, default=2000)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--cores", type=int, nargs="+", default=[len(cores)])
    parser.add_argument("--pictures", type=Path)
    parser.add_argument("--no_network", action="store_true")
    options, rates = parser.parse_args(), {}
    reuse_freed_memory()  # As the command does.
    with (
        TemporaryDirectory() as work,
        _without_network(options.model) if options.no_network else nullcontext(),
    ):
        pictures = options.pictures or Phantoms(count=40, outlined=0, seed=1).write(Path(work, "phantoms"))
        stills = write_stills(pictures, Path(work, "stills"), options.files)
        _seconds(options, write_stills(pictures, Path(work, "first"), _WARM_UP_FILES))
        for count in options.cores:
            os.sched_setaffinity(0, cores[:count])
            torch.set_num_threads(count)
            rates[count] = options.files / _seconds(options, stills)
    print(json.dumps({"files_a_second_by_cores": rates}))


if __name__ == "__main__":
    main()
