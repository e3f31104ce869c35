"""The way in from stock MONAI: the id of each workflow calls `run`.

MONAI accepts misspelled options and rewrites paths such as `2024_01` and `scan#2` before any bundle
code runs. So `run` recovers what the user asked for, and hands it to the loader behind `sonoswitch`.
"""

import gc
import inspect
import sys
from pathlib import Path
from typing import Any

import monai.bundle
from monai.bundle import ConfigParser, ConfigWorkflow

from ..errors import UserError
from .arguments import config_paths, parse_arguments
from .config import edits_of, read_config
from .launcher import messages_for_errors
from .options import Workflow, find_workflow
from .request import Request

_HANDLED_BY_MONAI = ("run_id", "meta_file", "logging_file")


def run(workflow: str) -> Path:
    """Run what MONAI started, from its command line or from Python; return the output folder."""
    chosen = find_workflow(workflow)
    if getattr(sys.modules["__main__"].__spec__, "name", None) != "monai.bundle.__main__":
        return _from_python(chosen).run()
    gc.freeze()  # Each full collection would otherwise search all of MONAI.
    with messages_for_errors():
        return from_command_line(chosen, sys.argv[2:]).run()


def from_command_line(workflow: Workflow, words: list[str]) -> Request:
    """Read the words after `python -m monai.bundle run`."""
    files, values = parse_arguments(workflow, words[1:] if words[0] == workflow.name else words)
    return _request(workflow, files, values)


def _request(workflow: Workflow, files: list[Path], values: dict[str, Any]) -> Request:
    if args_file := values.pop("args_file", None):
        values = read_config(Path(str(args_file))) | values
        listed = config_paths(values.pop("config_file", []))
        files = files or listed
    if values.pop("tracking", None):
        raise UserError(
            "MONAI's --tracking would upload folder names. Runs are tracked anyway; see --tracking_uri."
        )
    return Request(
        workflow, files, {id: value for id, value in values.items() if id not in _HANDLED_BY_MONAI}
    )


def _from_python(workflow: Workflow) -> Request:
    """Find the caller on the stack, since MONAI gives a component no handle to it."""
    frames = [info.frame for info in inspect.stack(0)]
    for frame in frames:
        if frame.f_code is monai.bundle.run.__code__:
            call = frame.f_locals
            values = {"args_file": call["args_file"], "tracking": call["tracking"], **call["override"]}
            return _request(workflow, config_paths(call["config_file"] or []), values)
    for frame in frames:
        if isinstance(caller := frame.f_locals.get("self"), ConfigWorkflow):
            return _from_merged(workflow, caller.parser.get())
    raise UserError(
        f"Start `{workflow.name}` through monai.bundle.run, a ConfigWorkflow or sonoswitch.api.run."
    )


def _from_merged(workflow: Workflow, merged: dict[str, Any]) -> Request:
    """Read how a `ConfigWorkflow`, which forgets its overrides, differs from the packaged config."""
    if merged.get("recipe") is not None:  # An override that equals the default recipe's value would be lost.
        raise UserError("A ConfigWorkflow trains the default recipe. For another, use monai.bundle.run.")
    given = {id: value for id, value in merged.items() if id != ConfigParser.meta_key}
    return Request(workflow, [], edits_of(given, workflow.config))
