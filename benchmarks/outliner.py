"""Measure the outliner's Dice with simulated prompts, as published and adapted to a few outlines.

    python -m benchmarks.outliner FOLDER [--split test] [--outlines 25] [--seed 0]

The folder has `train.txt`, `val.txt` and `test.txt`. The first lines of `train.txt` are the outlines to adapt
to. A box's sides are each off by a normal draw of 5% of its size, and a click goes to the deepest point of
the error. All lesions of an image count as one mask, which gets one box.
"""

import argparse
import json
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sonoswitch import api
from sonoswitch.scripts import randomness
from sonoswitch.scripts.dataset.check import DatasetOptions, check_folder
from sonoswitch.scripts.prediction.simulated_prompts import loose_box, next_click

Example = tuple[np.ndarray, np.ndarray]
_CLICKS = 3


def read_splits(folder: Path) -> dict[str, list[Example]]:
    """Return the pixels and the true mask of each listed image, by split, in the order of its list."""
    split = check_folder(DatasetOptions(dataset_dir=folder)).split
    cases, found = {case.name: case for case in split.cases if case.masks}, {}
    for listing in folder.glob("*.txt"):
        lines = [line.strip() for line in listing.read_text(encoding="utf-8").splitlines()]
        own = [case for line in lines if (case := cases.get(line) or cases.get(f"images/{line}"))]
        scans = [api.open_scan(folder / case.name) for case in own]
        found[listing.stem] = [
            (next(scan.frames()), split.rules.read(folder, case, scan)[0] > 0)
            for case, scan in zip(own, scans, strict=True)
        ]
    return found


def scores(outliner: api.Outliner, examples: Sequence[Example], *, seed: int) -> dict[str, list[float]]:
    """Return each image's Dice, from 0 to 100, after one box and after each click."""
    found: dict[str, list[float]] = {}
    for number, (pixels, truth) in enumerate(examples):
        masks = {
            "box": outliner.outline(pixels, box=loose_box(truth, randomness.stream(seed, "box", number)))
        }
        mask, clicks = np.zeros_like(truth), []
        for count in range(1, _CLICKS + 1):
            clicks += filter(None, [next_click(truth, mask)])
            masks[f"clicks_{count}"] = mask = outliner.outline(pixels, clicks=clicks)
        for name, mask in masks.items():
            found.setdefault(name, []).append(200 * (mask & truth).sum() / (mask.sum() + truth.sum()))
    return found


def _summary(dice: dict[str, list[float]]) -> dict[str, str]:
    return {name: f"{np.mean(own):.1f} +- {np.std(own) / len(own) ** 0.5:.1f}" for name, own in dice.items()}


def main() -> None:
    """Print each mean and its standard error as JSON."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--outlines", type=int, default=25)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    splits, published = read_splits(options.folder), api.load_outliner()
    examples, started = splits[options.split], time.process_time()
    adapted = published.adapted(splits["train"][: options.outlines], seed=options.seed)
    found = {"images": len(examples), "adapting_processor_seconds": round(time.process_time() - started)}
    outliners = {"published": published, "adapted": adapted}
    dice = {name: _summary(scores(own, examples, seed=options.seed)) for name, own in outliners.items()}
    print(json.dumps(found | dice, indent=2))


if __name__ == "__main__":
    main()
