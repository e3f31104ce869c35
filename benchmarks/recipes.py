"""Time one step of every recipe, or show that each learns the phantoms.

    python -m benchmarks.recipes time [--batch 2] [recipe ...]
    python -m benchmarks.recipes learn [--steps 80] [recipe ...]

`time` takes the last stage's step at the recipe's own image size, in float32, with data loading.
`learn` trains at 64 px, and downloads the pretrained weights.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.trainers import build
from sonoswitch import api
from sonoswitch.scripts.dataset.phantoms import Phantoms
from sonoswitch.scripts.files import BUNDLE_ROOT

_TIMED_STEPS = 3


def _seconds_per_step(values: dict[str, object]) -> float:
    (trainer, _), seconds = build(100, values | {"amp": False}), []
    for step in range(90, 91 + _TIMED_STEPS):
        started = time.perf_counter()
        trainer.take_step(step)["loss"].item()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds[1:])


def _test_dice(values: dict[str, object], steps: int, folder: Path) -> float:
    values = values | {"max_iters": steps, "image_size": 64, "holdout": 0.4, "tracking_uri": "none"}
    run = api.run("training", output_dir=folder, **values)
    return json.loads((run / "metrics.json").read_bytes())["dice"]["mean"]


def main() -> None:
    """Print a line for each recipe."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("measure", choices=["time", "learn"])
    parser.add_argument("recipes", nargs="*")
    parser.add_argument("--batch", type=int, default=2, help="outlined images a step, and unlabelled ones")
    parser.add_argument("--steps", type=int, default=80)
    options = parser.parse_intermixed_args()
    for recipe in options.recipes or sorted(path.stem for path in BUNDLE_ROOT.glob("configs/recipes/*.yaml")):
        with tempfile.TemporaryDirectory() as folder:
            values = {"recipe": recipe, "labeled_batch": options.batch, "unlabeled_batch": options.batch}
            values["dataset_dir"] = Phantoms(count=40, outlined=25, seed=1).write(Path(folder, "phantoms"))
            if options.measure == "time":
                print(f"{recipe:16}{_seconds_per_step(values):.2f} s", flush=True)
            else:
                print(
                    f"{recipe:16}Dice {_test_dice(values, options.steps, Path(folder, 'run')):.2f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
