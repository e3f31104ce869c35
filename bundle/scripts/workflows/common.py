"""What the runners share: the output folder, and the choice of a stored model."""

import logging
from pathlib import Path

from ..errors import UserError
from ..files import RUNS_DIR
from ..registry.lookup import DEFAULT_NAME, FoundModel, default_model, find_model
from ..registry.store import Store
from .config import Config
from .request import Request
from .run_folder import RECORD_NAME

logger = logging.getLogger(__name__)


def output_folder(config: Config, ending: str) -> Path:
    """Return `--output_dir`, or `runs/<dataset folder>-<ending>`."""
    dataset_dir = None if config["dataset_dir"] is None else Path(config["dataset_dir"]).resolve()
    if config["output_dir"] is None:
        return RUNS_DIR / f"{dataset_dir.name if dataset_dir else 'phantoms'}-{ending}"
    folder = Path(config["output_dir"])
    if dataset_dir and dataset_dir.is_relative_to(folder.resolve()):
        raise UserError("--output_dir must not be the input folder or hold it. Give a folder of its own.")
    return folder


def results_folder(config: Config, workflow: str) -> Path:
    """Return the output folder of a workflow that uses a model, which must not be a training run's."""
    folder = output_folder(config, workflow)
    if (folder / RECORD_NAME).exists():
        raise UserError(
            f"{folder} holds a training run, whose results would be lost. Give another --output_dir."
        )
    return folder


def load_with_model(request: Request) -> tuple[Config, FoundModel]:
    """Merge the config around the chosen model's parts, and load its weights into `network_def`."""
    store, address = Store.named(request.option("tracking_uri")), request.option("model")
    if address is not None:
        found = find_model(str(address), store)
    else:
        found = default_model(
            store,
            name=request.option("model_name") or DEFAULT_NAME,
            bundle_root=Path(request.option("bundle_root")),
            for_phantoms=request.option("dataset_dir") is None,
        )
    logger.info("Model: %s", describe(found))
    config = request.config(found.model.metadata["parts"])
    found.model.load_into(config["network_def"])
    return config, found


def describe(found: FoundModel) -> str:
    """Name a model for a person."""
    provenance = found.model.provenance
    origin = ", trained on synthetic phantoms" if provenance["synthetic"] else ""
    return f"{found.address} ({provenance['recipe']}{origin})"
