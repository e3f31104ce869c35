"""A recipe's real trainer, for the benchmarks to step by hand."""

from typing import Any

from sonoswitch.scripts.config import recipes
from sonoswitch.scripts.config.options import WORKFLOWS
from sonoswitch.scripts.config.parser import Config
from sonoswitch.scripts.config.request import Request
from sonoswitch.scripts.config.training import Training
from sonoswitch.scripts.hardware import reuse_freed_memory
from sonoswitch.scripts.training.trainer import MethodTrainer


def build(steps: int, values: dict[str, Any]) -> tuple[MethodTrainer, Config]:
    """Plan a run of `training` with these options. Its networks start from random weights."""
    reuse_freed_memory()  # As the command does.
    config = recipes.training_config(Request(WORKFLOWS["training"], [], values))
    trainer = Training.built(config).trainer
    trainer.set_steps(steps)
    return trainer, config
