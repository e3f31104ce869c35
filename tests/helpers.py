import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy import ndimage

from sonoswitch.scripts.formats.kinds import open_scan
from sonoswitch.scripts.workflows import recipes, training
from sonoswitch.scripts.workflows.options import WORKFLOWS
from sonoswitch.scripts.workflows.request import Request

BUNDLE = Path(__file__).parents[1] / "bundle"
TINY = {
    "recipe": "switch-unet",
    "image_size": [32, 48],
    "labeled_batch": 4,
    "unlabeled_batch": 4,
    "max_iters": 4,
    "val_min_cases": 2,
    "device": "cpu",
    "tracking_uri": "none",
}
SMALL_ENCODER = {
    f"network_def#{name}": value
    for name, value in {"width": 16, "heads": 2, "depth": 4, "frozen_blocks": 1}.items()
}
SHORT_FORM = [str(Path(sys.executable).with_name("sonoswitch"))]
STOCK_FORM = [sys.executable, "-m", "monai.bundle", "run"]


def offline(recipe):
    """The options that let any recipe train at once, with nothing to download."""
    return {"recipe": recipe} | (
        SMALL_ENCODER | {"initial_weights": None} if recipe in ("switch", "supervised") else {}
    )


def flags(**options):
    return [word for name, value in options.items() for word in (f"--{name}", str(value))]


def command(*words, **keywords):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=240, **keywords)


def training_config(**options):
    return recipes.training_config(Request(WORKFLOWS["training"], [], TINY | options))


def make_trainer(steps=4, **options):
    trainer = training.build_trainer(training_config(**options))
    trainer.set_steps(steps)
    return trainer


def lesion(shape=(24, 40)):
    """An off-centre L, so that a flip or a transpose shows."""
    mask = np.zeros(shape, dtype=np.uint8)
    mask[3:14, 5:9] = mask[11:14, 5:19] = 1
    return mask


def picture(seed=0, shape=(24, 40)):
    return np.random.default_rng(seed).integers(20, 120, shape, dtype=np.uint8) + 130 * lesion(shape)


def save(path, pixels, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return Path(path)


def checked(folder="scans", **options):
    """All that `check` finds in a folder."""
    return Request(WORKFLOWS["check"], [], {"dataset_dir": folder, **options}).config()["checked"]


def outlines(folder="scans", **options):
    """Each outlined case's class numbers by frame, as training reads them."""
    found = checked(folder, **options)
    found.inspection.announce()
    split = found.split
    return {
        case.name: split.rules.read(split.root, case, open_scan(split.root / case.name))
        for case in split.cases
        if case.masks
    }


def texture(seed, shape=(48, 64)):
    """A picture that looks like no other seed's."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), shape[0] / 48)
    return (128 + 30 * field / field.std()).clip(0, 255).astype(np.uint8)


def read_png(path):
    with Image.open(path) as image:
        return np.asarray(image)


def read_rows(path):
    with Path(path).open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def read_json(path):
    return json.loads(Path(path).read_bytes())


def weights(run):
    return torch.load(Path(run) / "model/models/model.pt")


def last_weights(run):
    """The method's whole state after the last step, which `weights` need not be."""
    return torch.load(Path(run) / "checkpoint.pt")["parts"][0]


def same_tensors(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)
