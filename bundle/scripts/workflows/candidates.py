"""The config ids of a method's networks.

A network that the method calls `peer` has its own `peer_def` and `peer_start`, or else shares `network_def`
and `initial_weights`.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from torch import nn

from ..errors import UserError
from ..registry.parts import PREPROCESSING_REFERENCE, checked_parts
from .config import Config


def stored_parts(config: Config, name: str, network: nn.Module | None = None) -> dict[str, Any]:
    """Return what the model folder holds if this network is chosen."""
    own = {"network_def": _own(config, f"{name}_def", "network_def")}
    parts = checked_parts(lambda id: config.literal(own.get(id, id), keep=[PREPROCESSING_REFERENCE]))
    if network is not None and _shapes(network) != _shapes(config[own["network_def"]]):
        raise UserError(f"The method's {name} is not like network_def, so it must be defined as {name}_def.")
    return parts


def load_initial_weights(config: Config, networks: Mapping[str, nn.Module]) -> None:
    """Give each named network its pretrained or earlier weights, if it has any."""
    by_id = defaultdict(list)
    for name, network in networks.items():
        by_id[_own(config, f"{name}_start", "initial_weights")].append(network)
    for id, sharing in by_id.items():
        if config[id] is not None:
            config[id].load_into(*sharing)


def _shapes(network: nn.Module) -> dict[str, object]:
    return {name: tensor.shape for name, tensor in network.state_dict().items()}


def _own(config: Config, id: str, shared: str) -> str:
    return id if id in config.content else shared
