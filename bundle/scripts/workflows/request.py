"""The one loader behind every way to start a workflow."""

import logging.config
import os
import re
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from .. import ranks
from ..errors import UserError, causes
from ..files import BUNDLE_ROOT
from ..hardware import choose_device
from .config import Config, read_config
from .options import Workflow


def configure_logging() -> None:
    """Apply the bundle's `logging.conf`, as stock MONAI does by itself."""
    os.environ.setdefault("MLFLOW_CONFIGURE_LOGGING", "false")  # Its import would undo our settings.
    logging.config.fileConfig(BUNDLE_ROOT / "configs/logging.conf", disable_existing_loggers=False)


def _packaged_unless_found(path: Path) -> Path:
    packaged = BUNDLE_ROOT / f"configs/overlays/{path}.yaml"
    return packaged if not path.exists() and packaged.is_file() else path


class Request:
    """What the user asked for: a base config, then overlays, then single values, each overruling the last.

    Args:
        workflow: The command.
        files: Overlays, or names from `configs/overlays/`. A first file that defines the workflow's own id
            replaces the packaged config.
        values: Values by id, from the command line or from Python.
    """

    def __init__(self, workflow: Workflow, files: Sequence[Path], values: Mapping[str, Any]) -> None:
        self.workflow = workflow
        contents = [read_config(_packaged_unless_found(path)) for path in files]
        if contents and workflow.name in contents[0]:
            self.configs_dir, self._base = files[0].parent, contents.pop(0)
        else:
            self.configs_dir = BUNDLE_ROOT / "configs"
            self._base = read_config(self.configs_dir / workflow.config)
        self._edits: list[tuple[str, Any]] = []
        self._options: dict[str, Any] = {"bundle_root": BUNDLE_ROOT}
        for content in (*contents, values):
            for id, value in content.items():
                is_wiring = (
                    content is not values and isinstance(value, str) and value.startswith(("$", "@", "%"))
                )
                if id in workflow.options and not is_wiring:
                    self._options[id] = workflow.options[id].parse(value)
                else:
                    self._options.pop(id, None)
                    self._edits.append((id, value))

    def run(self) -> Path:
        """Carry out the workflow, and return its output folder."""
        try:
            return ranks.lead(lambda: import_module(f".{self.workflow.name}", __package__).run(self))
        except (RuntimeError, UserError) as error:  # MONAI wraps whatever a component raises.
            if not any(isinstance(cause, torch.OutOfMemoryError) for cause in causes(error)):
                raise
            raise UserError(
                "The GPU ran out of memory. Free it, lower the batch sizes, or use --device cpu."
            ) from error

    def option(self, name: str) -> Any:
        """Return a named option before the config is merged, since some options choose its layers."""
        edits = [(id, value) for id, value in self._edits if id.isidentifier()]
        # A recipe may bring ids of its own, so only the merged config can tell which are misspelled.
        unknown = dict(edits) if "recipe" in self.workflow.options else {}
        return self._merge(unknown | self._base, edits)[name]

    def sets(self, id: str) -> bool:
        """Say whether the user gave this id a value."""
        return (dict(self._edits) | self._options).get(id) is not None

    def config(self, *layers: Mapping[str, Any]) -> Config:
        """Merge the base, layers that replace whole ids (a recipe, a stored model), and the user's part."""
        content = dict(self._base)
        for layer in layers:
            content |= layer
        config = self._merge(content, self._edits)
        if "device" in self.workflow.options:
            config.put("device", choose_device(config["device"]))
        return config

    def _merge(self, content: dict[str, Any], edits: Sequence[tuple[str, Any]]) -> Config:
        referenced = set(re.findall(r"[@%](\w+)", str([content, self._edits])))
        referenced |= {id.replace("_def", "_start") for id in referenced}  # See `candidates`.
        config = Config(content)
        for id, value in edits:
            config.edit(id, value, referenced=referenced)
        for id, value in self._options.items():
            if value is not None:
                config.put(id, value)
        return config
