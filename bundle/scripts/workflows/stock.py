"""The way in from stock MONAI: the `training`, `inference` and `evaluation` ids call `run`.

MONAI accepts misspelled options and rewrites paths such as `2024_01` and `scan#2` before any bundle
code runs. So `run` recovers what the user asked for, and hands it to the loader behind `sonoswitch`.
"""

import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser, ConfigWorkflow

from ..errors import UserError
from ..files import BUNDLE_ROOT
from .arguments import config_paths, parse_arguments
from .config import read_config
from .launcher import messages_for_errors
from .options import Workflow, find_workflow
from .request import Request

_HANDLED_BY_MONAI = ("run_id", "meta_file", "logging_file")


def run(workflow: str) -> Path:
    """Run what MONAI started, from its command line or from Python; return the output folder."""
    chosen = find_workflow(workflow)
    if getattr(sys.modules["__main__"].__spec__, "name", None) != "monai.bundle.__main__":
        return _from_python(chosen).run()
    with messages_for_errors():
        return from_command_line(chosen, sys.argv[2:]).run()


def from_command_line(workflow: Workflow, words: list[str]) -> Request:
    """Read the words after `python -m monai.bundle run`."""
    files, values = parse_arguments(workflow, words[1:] if words[0] == workflow.name else words)
    if "args_file" in values:
        values = read_config(Path(str(values.pop("args_file")))) | values
        listed = config_paths(values.pop("config_file", []))
        files = files or listed
    if "tracking" in values:
        raise UserError(
            "MONAI's --tracking would upload folder names. Runs are tracked anyway; see --tracking_uri."
        )
    return Request(
        workflow, files, {id: value for id, value in values.items() if id not in _HANDLED_BY_MONAI}
    )


def _from_python(workflow: Workflow) -> Request:
    """Read how the calling `ConfigWorkflow` differs from the packaged config; MONAI passes no handle."""
    callers = (frame.frame.f_locals.get("self") for frame in inspect.stack(0))
    caller = next((caller for caller in callers if isinstance(caller, ConfigWorkflow)), None)
    if caller is None:
        raise UserError(
            f"Start `{workflow.name}` through monai.bundle.run, a ConfigWorkflow or sonoswitch.api.run."
        )
    packaged = ConfigParser(read_config(BUNDLE_ROOT / "configs" / workflow.config))
    packaged.resolve_macro_and_relative_ids()
    given = {id: value for id, value in caller.parser.get().items() if id != ConfigParser.meta_key}
    return Request(workflow, [], dict(_edits(packaged.get(), given)))


def _edits(old: dict[str, Any], new: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in new.items():
        before = old.get(key)
        if key in old and before == value:
            continue
        if isinstance(before, dict) and isinstance(value, dict) and before.keys() <= value.keys():
            yield from _edits(before, value, f"{prefix}{key}#")
        elif isinstance(before, list) and isinstance(value, list) and value[: len(before)] == before:
            yield f"+{prefix}{key}", value[len(before) :]
        else:
            yield f"{prefix}{key}", value
