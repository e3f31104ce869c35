"""A recipe's real trainer, for the benchmarks to step by hand."""

from typing import Any

from sonoswitch.scripts.engine.trainer import MethodTrainer
from sonoswitch.scripts.workflows import fitting, recipes
from sonoswitch.scripts.workflows.config import Config
from sonoswitch.scripts.workflows.options import WORKFLOWS
from sonoswitch.scripts.workflows.request import Request


def build(steps: int, values: dict[str, Any]) -> tuple[MethodTrainer, Config]:
    """Plan a run of `training` with these options. Its networks start from random weights."""
    config = recipes.training_config(Request(WORKFLOWS["training"], [], values))
    trainer = fitting.build_trainer(config)
    trainer.set_steps(steps)
    return trainer, config
