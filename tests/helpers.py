import csv
import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage

from sonoswitch.scripts.config import recipes
from sonoswitch.scripts.config.options import WORKFLOWS
from sonoswitch.scripts.config.request import Request
from sonoswitch.scripts.config.training import Training
from sonoswitch.scripts.dataset.check import DatasetOptions, check_folder
from sonoswitch.scripts.dataset.phantoms import draw_phantom
from sonoswitch.scripts.formats.kinds import open_scan
from sonoswitch.scripts.results.folder import ResultsFolder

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
NARROW = TINY | {"network_def#widths": [4] * 5}
SMALL_DINO = {"width": 16, "heads": 2, "depth": 4, "frozen_blocks": 1}
SMALL_SWIN = {"width": 8, "heads": [1, 1, 2, 2]}
SMALL_ENCODER = {f"network_def#{name}": value for name, value in SMALL_DINO.items()}
PHANTOM, TRUTH = draw_phantom(np.random.default_rng(5))
SHORT_FORM = [str(Path(sys.executable).with_name("sonoswitch"))]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
STOCK_FORM = [sys.executable, "-m", "monai.bundle", "run"]


def offline(recipe):
    """The options that let any recipe train at once, with nothing to download."""
    options, content = {"recipe": recipe}, training_config(recipe=recipe).content
    for name, start in (("network", "initial_weights"), ("peer", "peer_start"), ("third", "third_start")):
        if content.get(start):
            small = SMALL_SWIN if content[f"{name}_def"]["_target_"].endswith("SwinUNet") else SMALL_DINO
            options |= {f"{name}_def#{key}": value for key, value in small.items()} | {start: None}
    return options


def flags(**options):
    return [word for name, value in options.items() for word in (f"--{name}", str(value))]


def command(*words, **keywords):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=240, **keywords)


def program(name):
    """Find a program that `make test` installs where it can. Only CI may not do without it."""
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


@contextmanager
def serving(*words, **environment):
    """Run an MLflow command that listens on the port that it is given, until the block ends."""
    port = int(words[words.index("--port") + 1])
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", **environment}
    Path("server").mkdir()
    server = subprocess.Popen(
        [sys.executable, "-m", "mlflow", *map(str, words), "--host", "127.0.0.1"],
        cwd="server",
        env=environment,
        start_new_session=True,
    )
    try:
        deadline = time.monotonic() + 180
        while server.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.2)
        yield
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


def training_config(**options):
    return recipes.training_config(Request(WORKFLOWS["training"], [], TINY | options))


def make_trainer(steps=4, **options):
    trainer = Training.built(training_config(**options)).trainer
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
    return check_folder(
        Request(WORKFLOWS["check"], [], {"dataset_dir": folder, **options}).read(DatasetOptions)
    )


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
    with Path(path).open(encoding="utf-8-sig", newline="") as stream:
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


def flip_a_bit(path):
    content = bytearray(Path(path).read_bytes())
    content[len(content) // 2] ^= 1
    Path(path).write_bytes(content)


def audit(folder="out"):
    with closing(sqlite3.connect(Path(folder, "index.sqlite"))) as index:
        return index.execute("SELECT scan_id, event, person FROM audit").fetchall()


def records(folder="out"):
    with closing(ResultsFolder.open(Path(folder))) as results, results.index.locked():
        return results.index.results()


def decide(decision, record=None, *, folder="out", **options):
    """Decide on a result, by default the first, as a reviewer who has just looked at it."""
    record = record or records(folder)[0]
    options = {"person": "Reviewer A", "seen": record.revision} | options
    with closing(ResultsFolder.open(Path(folder))) as results:
        return results.decide(record.scan_id, decision, **options)
