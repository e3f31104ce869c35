"""Putting the chosen model into the config of a workflow that uses one."""

import logging
from pathlib import Path

from ..registry.lookup import DEFAULT_NAME, FoundModel, default_model, find_model
from ..registry.store import Store
from .config import Config
from .request import Request

logger = logging.getLogger(__name__)


def choose_model(request: Request, *, for_phantoms: bool) -> FoundModel:
    """Open `--model` or the default one, and say which it is."""
    store, address = Store.named(request.option("tracking_uri")), request.option("model")
    if address is not None:
        found = find_model(str(address), store)
    else:
        name, bundle_root = request.option("model_name") or DEFAULT_NAME, Path(request.option("bundle_root"))
        found = default_model(store, name=name, bundle_root=bundle_root, for_phantoms=for_phantoms)
    logger.info("Model: %s", describe(found))
    return found


def config_with_model(request: Request) -> tuple[Config, FoundModel]:
    """Merge the config around the chosen model's parts. `network_def` still lacks its weights."""
    found = choose_model(request, for_phantoms=request.option("dataset_dir") is None)
    config = request.config(found.model.metadata["parts"])
    config.put("model_legend", found.model.legend)
    return config, found


def describe(found: FoundModel) -> str:
    """Name a model for a person."""
    provenance = found.model.provenance
    origin = ", trained on synthetic phantoms" if provenance["synthetic"] else ""
    return f"{found.address} ({provenance['recipe']}{origin})"
