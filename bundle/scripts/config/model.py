"""Putting the chosen model into the config of a workflow that uses one."""

from dataclasses import replace

from ..registry.lookup import FoundModel, RegistryOptions
from .parser import Config
from .request import Request


def config_with_model(request: Request) -> tuple[Config, FoundModel]:
    """Merge the config around the chosen model's parts, and return the model as the overlays leave it."""
    found = request.read(RegistryOptions).choose(for_phantoms=request.option("dataset_dir") is None)
    config = request.config(found.model.metadata["parts"])
    return config, replace(found, model=found.model.edited(config.content))
