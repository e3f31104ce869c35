"""The `export` workflow: write ONNX and TorchScript, each checked against the original."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from monai.inferers import SimpleInferer

from ..config.request import Request
from ..dataset.check import DatasetOptions
from ..dataset.folder import Folder
from ..errors import FileError, UserError, root_cause
from ..files import RUNS_DIR, atomic_write, exclusive_folder
from ..formats.kinds import open_scan
from ..formats.scan import spread
from ..model.export import to_onnx, to_torchscript
from ..model.portable import bundle_files
from ..model.stored import WEIGHTS
from ..output_folder import OutputOptions, check_purpose
from ..prediction.predictor import Predictor
from ..registry.lookup import RegistryOptions
from ..transforms.loading import prepare

logger = logging.getLogger(__name__)

_FORMATS = {"model.onnx": to_onnx, "model.ts": to_torchscript}
_CHECKED_IMAGES = 5
_MIN_AGREEMENT, _MAX_ERROR = 0.999, 0.01


def run(request: Request) -> Path:
    """Write all files, or none if a network differs from the original."""
    found, config = request.read(RegistryOptions).choose(), request.config()
    original, output = Predictor.of(found.model, torch.device("cpu")), config.read(OutputOptions)
    scans = _examples(config.read(DatasetOptions).folder)
    images = torch.stack([prepare(original.preprocessing, scan)["image"].as_tensor() for scan in scans])
    # The inferer is inside the files, so a tool that reads their config must not apply it again.
    parts = found.model.metadata["parts"] | {"inferer": {"_target_": "SimpleInferer"}}
    notes, files = {"metadata": found.model.metadata, "inference": parts}, {}
    for name, convert in _FORMATS.items():
        try:
            files[name], opened = convert(original.backend, images[[0, 0]], notes)
        except RuntimeError as error:
            raise UserError(f"This model cannot be written as {name}. {root_cause(error)}") from error
        _check(name, replace(original, network=opened, inferer=SimpleInferer()), original, scans, images)
    portable = bundle_files(found.model.metadata, files["model.ts"])
    files |= {f"bundle/{name}": data for name, data in portable.items()}
    default = RUNS_DIR / f"export-{found.model.provenance['run_key'][:8]}"
    output_dir = output.folder("export") if output.output_dir else default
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


def _examples(folder: Folder) -> list[np.ndarray]:
    names, frames = list(folder.images), []
    for place in spread(len(names), _CHECKED_IMAGES):
        with suppress(FileError):
            frames.append(next(open_scan(folder.root / names[place]).frames()))
    if not frames:
        raise UserError(f"No image that was tried in {folder.root} can be read. Run `check` on it.")
    return frames


@torch.no_grad()
def _check(
    name: str, exported: Predictor, original: Predictor, scans: Sequence[np.ndarray], images: torch.Tensor
) -> None:
    """Compare probabilities too, since two empty masks would agree whatever the weights."""
    pairs = [[model.examine(scan) for model in (exported, original)] for scan in scans]
    agreement = min(float(np.mean(ours.masks == theirs.masks)) for ours, theirs in pairs)
    ours, theirs = (model.backend.outputs(images) for model in (exported, original))
    error = float((ours["pred"].softmax(1) - theirs["pred"].softmax(1)).abs().max())
    verdict = (
        f"{name}: at least {agreement:.3%} of pixels agree, and probabilities differ by up to {error:.1e}."
    )
    others = ("features", "presence")
    others_agree = all(torch.allclose(ours[id], theirs[id], _MAX_ERROR, _MAX_ERROR) for id in others)
    if agreement < _MIN_AGREEMENT or not error <= _MAX_ERROR or not others_agree:
        raise UserError(
            f"{verdict} It or its other outputs are too far from the original, so nothing was written."
        )
    logger.info(verdict)
