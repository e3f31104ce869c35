"""Building all that one training needs from its config.

A network that the method calls `peer` has its own `peer_def` and `peer_start`, or else shares `network_def`
and `initial_weights`.
"""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import monai
import torch
from torch import nn

from ..dataset.cache import key_of
from ..dataset.cases import Split
from ..errors import UserError
from ..hardware import choose_device
from ..model.parts import PREPROCESSING_REFERENCE, checked_parts
from ..model.stored import StoredModel
from ..prediction.predictor import Predictor
from ..registry.tracker import Tracker
from ..training.budget import Budget
from ..training.trainer import MethodTrainer
from ..training.training_set import TrainingSet
from ..training.warm_start import EarlierModel
from .parser import Config


@dataclass(frozen=True, kw_only=True)
class Training:
    """The objects of one training. Another process that is sent this builds its own.

    Attributes:
        parts: What the model folder holds if a candidate network is chosen, by that network's name.
        starts: Each source of initial weights, with the networks that it is for.
    """

    split: Split
    dataset: TrainingSet
    trainer: MethodTrainer
    predictor: Predictor
    budget: Budget
    num_classes: int
    init_model: StoredModel | None
    parts: dict[str, dict[str, Any]]
    starts: list[tuple[Any, list[nn.Module]]]
    _config: Config

    @classmethod
    def of(cls, config: Config, split: Split, folder: Path, tracker: Tracker | None = None) -> Training:
        """Build a training on these cases that keeps its checkpoints in this folder."""
        config = config.given(split=split, output_dir=folder, tracker=tracker)
        key = key_of(config.literal("preprocessing"), monai.__version__)
        known = {"crop": config["crop"], "preprocessing_key": key}
        if config.content["network_def"].get("screen_blocks"):  # Not the mask, but the screen, says `none`.
            known["has_normals"] = False
        return cls.built(config.given(**known))

    @classmethod
    def built(cls, config: Config) -> Training:
        """Build from the config alone, with networks initialised from the seed."""
        _stored_parts(config, "network")  # A part that cannot be stored stops the run before it starts.
        torch.manual_seed(config["seed"])
        trainer = config["train#trainer"]
        candidates, starts = trainer.method.candidates(), defaultdict(list)
        for name, network in ({"network": trainer.method.network} | candidates).items():
            starts[_own(config, f"{name}_start", "initial_weights")].append(network)
        return cls(
            **{id: config[id] for id in ("split", "predictor", "budget", "num_classes")},
            dataset=config["train#dataset"],
            trainer=trainer,
            init_model=init_model_of(config),
            parts={name: _stored_parts(config, name, network) for name, network in candidates.items()},
            starts=[(config[id], networks) for id, networks in starts.items() if config[id] is not None],
            _config=config,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _built_here, (self._config.content | {"tracker": None},)


def init_model_of(config: Config) -> StoredModel | None:
    """Return the model of `--init_model`."""
    start = config.content["initial_weights"]
    return start.model if isinstance(start, EarlierModel) else None


def _built_here(content: dict[str, Any]) -> Training:
    return Training.built(Config(content).given(device=choose_device(content["device"].type)))


def _stored_parts(config: Config, name: str, network: nn.Module | None = None) -> dict[str, Any]:
    own = {"network_def": _own(config, f"{name}_def", "network_def")}
    parts = checked_parts(lambda id: config.literal(own.get(id, id), keep=[PREPROCESSING_REFERENCE]))
    if network is not None and _shapes(network) != _shapes(config[own["network_def"]]):
        raise UserError(f"The method's {name} is not like network_def, so it must be defined as {name}_def.")
    return parts


def _shapes(network: nn.Module) -> dict[str, object]:
    return {name: tensor.shape for name, tensor in network.state_dict().items()}


def _own(config: Config, id: str, shared: str) -> str:
    return id if id in config.content else shared
