"""Tiny runs as earlier versions stored them, kept in `stored/` with only the shapes of their tensors.

After raising a format version, add an example and change none: python -m tests.stored_examples NAME RECIPE
"""

import json
import shutil
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch
import yaml

from sonoswitch import api
from sonoswitch.scripts.dataset.phantoms import Phantoms
from sonoswitch.scripts.training.trainer import MethodTrainer
from tests.helpers import PHANTOM, TINY, offline

STORED = Path(__file__).with_name("stored")
SCANS = Phantoms(count=8, outlined=7, seed=3)
_TENSOR_FILES = ("checkpoint.pt", "model/models/model.pt")


def _shapes(item):
    if isinstance(item, torch.Tensor):
        return f"tensor {str(item.dtype).removeprefix('torch.')} {'x'.join(map(str, item.shape))}".strip()
    if isinstance(item, dict):
        return {key: _shapes(value) for key, value in item.items()}
    return list(map(_shapes, item)) if isinstance(item, list | tuple) else item


def _made_up(item, name=""):
    if isinstance(item, str) and item.startswith("tensor "):
        _, dtype, *sides = item.replace("x", " ").split()
        shape = torch.Size(map(int, sides))
        wave = torch.sin(
            1.7 * torch.arange(shape.numel(), dtype=torch.float64) + zlib.crc32(name.encode()) % 7
        )
        values = 1.5 + wave if name.endswith(("var", "sq", "step", "tracked")) else 0.3 * wave
        return values.view(shape).to(getattr(torch, dtype))
    if isinstance(item, dict):
        return {key: _made_up(value, str(key)) for key, value in item.items()}
    return list(map(_made_up, item)) if isinstance(item, list) else item


def _settings(record):
    return record["settings"] if record["format_version"] == 3 else record["identity"]["defaults"]


def unpack(name, folder):
    """Write an example's `scans`, its stopped `run` and its `model`, with tensors from a formula."""
    example = yaml.safe_load((STORED / name / "example.yaml").read_bytes())
    record = json.loads((STORED / name / "run.json").read_bytes())
    _settings(record)["dataset_dir"] = str(SCANS.write(folder / "scans").resolve())
    for place in ("run", "model/models", "model/configs"):
        (folder / place).mkdir(parents=True)
    (folder / "run/run.json").write_text(json.dumps(record))
    shutil.copy(STORED / name / "metadata.json", folder / "model/configs")
    for file, place in zip(_TENSOR_FILES, (folder / "run", folder), strict=True):
        torch.save(_made_up(example[file]), place / file)
    return example


def answer(model):
    """A sample of a model's logits on one phantom."""
    predictor = api.load_model(model)
    with torch.no_grad():
        image = predictor.preprocessing({"image": PHANTOM})["image"][None]
        return predictor.inferer(image, predictor.network.eval())[..., ::11, ::17].flatten().tolist()


def _store(name, recipe, work):
    options = TINY | offline(recipe) | {"amp": False, "labeled_batch": 2, "unlabeled_batch": 2}
    options |= {"network_def#widths": [4, 8], "network_def#dropout": [0, 0.1]} if "unet" in recipe else {}
    options |= {"network_def#frozen_blocks": 3} if recipe == "switch" else {}
    run = {"dataset_dir": SCANS.write(work / "scans"), "output_dir": work / "run", "checkpoint_seconds": 0}
    target, train_on = STORED / name, MethodTrainer._train_on
    target.mkdir(parents=True)
    stop = patch.object(
        MethodTrainer, "_train_on", lambda own, batch: train_on(own, batch) if own.step < 2 else sys.exit()
    )
    with stop, suppress(SystemExit):
        api.run("training", **run, **options)
    record = json.loads((work / "run/run.json").read_bytes())
    _settings(record)["dataset_dir"] = None
    (target / "run.json").write_text(json.dumps(record) + "\n")
    example = {"options": options, _TENSOR_FILES[0]: _shapes(torch.load(work / "run" / _TENSOR_FILES[0]))}
    api.run("training", **run, **options)
    example[_TENSOR_FILES[1]] = _shapes(torch.load(work / "run" / _TENSOR_FILES[1]))
    metadata = json.loads((work / "run/model/configs/metadata.json").read_bytes())
    (target / "metadata.json").write_text(json.dumps(metadata) + "\n")
    text = yaml.safe_dump(example, default_flow_style=None, sort_keys=False, width=110)
    (target / "example.yaml").write_text(text)
    unpack(name, work / "made-up")
    (target / "example.yaml").write_text(f"{text}answer: {answer(work / 'made-up/model')}\n")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        _store(*sys.argv[1:], Path(temporary))
