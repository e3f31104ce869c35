"""The one loader behind every way to start a workflow."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from ..files import BUNDLE_ROOT
from ..hardware import choose_device
from .options import Workflow
from .parser import Config, read_config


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

    def option(self, name: str) -> Any:
        """Return a named option before the config is merged, since some options choose its layers."""
        return self._unlayered[name]

    def read[T](self, options: type[T]) -> T:
        """Fill a dataclass with such options."""
        return self._unlayered.read(options)

    @cached_property
    def _unlayered(self) -> Config:
        edits = [(id, value) for id, value in self._edits if id.isidentifier()]
        # A recipe may bring ids of its own, so only the merged config can tell which are misspelled.
        unknown = dict(edits) if "recipe" in self.workflow.options else {}
        return self._merge(unknown | self._base, edits)

    def sets(self, id: str) -> bool:
        """Say whether the user gave this id a value."""
        return (dict(self._edits) | self._options).get(id) is not None

    def config(self, *layers: Mapping[str, Any]) -> Config:
        """Merge the base, layers that replace whole ids (a recipe, a stored model), and the user's part."""
        content = dict(self._base)
        for layer in layers:
            content |= layer
        config = self._merge(content, self._edits)
        return config.given(device=choose_device(config["device"])) if "device" in content else config

    def _merge(self, content: dict[str, Any], edits: Sequence[tuple[str, Any]]) -> Config:
        referenced = set(re.findall(r"[@%](\w+)", str([content, self._edits])))
        referenced |= {id.replace("_def", "_start") for id in referenced}  # See `training`.
        config = Config(content)
        for id, value in edits:
            config.edit(id, value, referenced=referenced)
        return config.given(**{id: value for id, value in self._options.items() if value is not None})
