"""The `export` workflow: write ONNX and TorchScript, each checked against the original."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from monai.inferers import SimpleInferer

from ..data.folder import Folder
from ..data.samples import Prepared, prepare
from ..errors import FileError, UserError, root_cause
from ..files import RUNS_DIR, atomic_write, exclusive_folder
from ..formats.kinds import open_scan
from ..formats.scan import spread
from ..inference.predictor import Predictor
from ..registry.export import ForwardPath, to_onnx, to_torchscript
from ..registry.model_folder import WEIGHTS
from .model_choice import choose_model
from .outputs import check_purpose, output_folder
from .request import Request

logger = logging.getLogger(__name__)

_FORMATS = {"model.onnx": to_onnx, "model.ts": to_torchscript}
_CHECKED_IMAGES = 5
_MIN_AGREEMENT, _MAX_CHANCE_ERROR = 0.999, 0.01


def run(request: Request) -> Path:
    """Write both files, or neither if one differs from the original."""
    found, config = choose_model(request, for_phantoms=False), request.config()
    original = found.model.predictor(torch.device("cpu"))
    items = _examples(config["dataset"], original)
    images = torch.stack([item["image"].as_tensor() for item in items])
    # The inferer is inside the files, so a tool that reads their config must not apply it again.
    parts = found.model.metadata["parts"] | {"inferer": {"_target_": "SimpleInferer"}}
    notes, files = {"metadata": found.model.metadata, "inference": parts}, {}
    for name, convert in _FORMATS.items():
        try:
            files[name], opened = convert(
                ForwardPath(original.network, original.inferer), images[[0, 0]], notes
            )
        except RuntimeError as error:
            raise UserError(f"This model cannot be written as {name}. {root_cause(error)}") from error
        _check(name, replace(original, network=opened, inferer=SimpleInferer()), original, items)
    output_dir = (
        output_folder(config, "export")
        if config["output_dir"]
        else RUNS_DIR / f"export-{found.model.provenance['run_key'][:8]}"
    )
    with exclusive_folder(output_dir):
        check_purpose(output_dir, "export")
        for name, data in files.items():
            with atomic_write(output_dir / name) as stream:
                stream.write(data)
    logger.info("Exported to %s", output_dir)
    if config["install"]:
        found.model.install(folder := Path(config["bundle_root"]) / WEIGHTS.parent)
        logger.info("Installed in %s", folder)
    return output_dir


def _examples(folder: Folder, predictor: Predictor) -> list[Prepared]:
    names, items = list(folder.images), []
    for place in spread(len(names), _CHECKED_IMAGES):
        with suppress(FileError):
            items.append(
                prepare(predictor.preprocessing, next(open_scan(folder.root / names[place]).frames()))
            )
    if not items:
        raise UserError(f"No image that was tried in {folder.root} can be read. Run `check` on it.")
    return items


def _check(name: str, exported: Predictor, original: Predictor, items: Sequence[Prepared]) -> None:
    """Compare probabilities too, since two empty masks would agree whatever the weights."""
    pairs = zip(exported.predict(items), original.predict(items), strict=True)
    agreement = min(float(np.mean(ours.mask == theirs.mask)) for ours, theirs in pairs)
    chances = [
        torch.stack([logits for _, logits, _ in model.look_at(items)]).softmax(1)
        for model in (exported, original)
    ]
    error = float((chances[0] - chances[1]).abs().max())
    verdict = (
        f"{name}: at least {agreement:.3%} of pixels agree, and probabilities differ by up to {error:.1e}."
    )
    if agreement < _MIN_AGREEMENT or not error <= _MAX_CHANCE_ERROR:
        raise UserError(f"{verdict} That is too far from the original, so nothing was written.")
    logger.info(verdict)
