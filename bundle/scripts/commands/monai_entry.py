"""The ways in from stock MONAI: `run` from its command line, and `Workflow` from Python.

MONAI accepts misspelled options, rewrites paths such as `2024_01` and `scan#2`, and gives a component no
way to learn what was overridden. So both take what the user asked for as it was given.
"""

import sys
from pathlib import Path
from typing import Any

from monai.bundle import BundleWorkflow

from ..config.arguments import config_paths, parse_arguments
from ..config.options import find_workflow
from ..config.parser import Config, read_config
from ..config.recipes import training_config
from ..config.request import Request
from ..errors import UserError
from ..files import BUNDLE_ROOT
from ..model.stored import METADATA
from . import dispatch
from .launcher import freeze_imports, messages_for_errors

_HANDLED_BY_MONAI = ("run_id", "meta_file", "logging_file", "workflow_name")


def run(workflow: str) -> Path:
    """Run what `python -m monai.bundle run` started, as the id of each workflow does."""
    if getattr(sys.modules["__main__"].__spec__, "name", None) != "monai.bundle.__main__":
        raise UserError('From Python, give MONAI workflow_name="sonoswitch.api.Workflow", or call api.run.')
    freeze_imports()
    dispatch.set_up_process(with_logging=False)
    with messages_for_errors():
        return dispatch.run(from_command_line(workflow, sys.argv[2:]))


def from_command_line(workflow: str, words: list[str]) -> Request:
    """Read the words after `python -m monai.bundle run`."""
    return _request(
        workflow, *parse_arguments(find_workflow(workflow), words[1:] if words[0] == workflow else words)
    )


class Workflow(BundleWorkflow):
    """Any workflow, for `monai.bundle.run` and `create_workflow`, which take this class as `workflow_name`.

    Args:
        run_id: A command's name, such as `training`.
        config_file: Its config, or overlays, or both.
        logging_file: As in MONAI. `False` leaves logging as it is.
        **values: Its options, or any other config ids.
    """

    def __init__(
        self, run_id: str, config_file: Any = (), logging_file: Any = dispatch.LOGGING, **values: Any
    ) -> None:
        kind = run_id if run_id in ("training", "inference") else None
        super().__init__(workflow_type=kind, logging_file=logging_file or None)
        self._name, self._files, self._values = run_id, config_paths(config_file), values

    def initialize(self) -> None:
        self._request = _request(self._name, self._files, dict(self._values))
        self._config: Config | None = None

    def run(self) -> Path:
        return dispatch.run(self._request)

    def finalize(self) -> None:
        """There is nothing to release."""

    def _get_property(self, name: str, property: dict) -> Any:
        if self._config is None:
            config = training_config(self._request) if self._name == "training" else self._request.config()
            self._config = config.given(_meta_=read_config(BUNDLE_ROOT / METADATA))
        id = property["id"]
        return self._config[id] if id in self._config else None

    def _set_property(self, name: str, property: dict, value: Any) -> None:
        self._values[property["id"]] = value
        self.initialize()


def _request(workflow: str, files: list[Path], values: dict[str, Any]) -> Request:
    if args_file := values.pop("args_file", None):
        values = read_config(Path(str(args_file))) | values
        listed = config_paths(values.pop("config_file", []))
        files = files or listed
    if values.pop("tracking", None):
        raise UserError(
            "MONAI's --tracking would upload folder names. Runs are tracked anyway; see --tracking_uri."
        )
    own = {id: value for id, value in values.items() if id not in _HANDLED_BY_MONAI}
    return Request(find_workflow(workflow), files, own)
