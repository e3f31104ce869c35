"""Reading a command line, for both launch forms."""

import argparse
import ast
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from ..errors import UserError
from .option_types import SWITCH
from .options import Workflow

_EPILOG = "Any other id of the config can be set too, as in --optimizer#weight_decay 0.001."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See {self.prog} --help.")


def parse_arguments(workflow: Workflow, words: Sequence[str]) -> tuple[list[Path], dict[str, Any]]:
    """Return the config files and the values by id. Named options stay as typed; `--help` exits."""
    parser = _Parser(
        prog=f"sonoswitch {workflow.name}",
        usage="%(prog)s [options]",
        description=workflow.summary,
        epilog=_EPILOG,
        allow_abbrev=False,
        argument_default=argparse.SUPPRESS,
    )
    for option in workflow.options.values():
        optional: dict[str, Any] = {"nargs": "?", "const": "true"} if option.convert is SWITCH[1] else {}
        parser.add_argument(f"--{option.name}", metavar="X", help=option.help, **optional)
    parser.add_argument(
        "--config_file", metavar="X", action="append", help="A YAML or JSON overlay; may be repeated."
    )
    named, others = parser.parse_known_args([_with_underscores(word) for word in words])
    values = vars(named)
    files = [path for text in values.pop("config_file", []) for path in config_paths(text)]
    return files, values | _other_ids(others)


def config_paths(value: str | Path | Sequence[str | Path]) -> list[Path]:
    """Read `--config_file`: one path, several with commas, or MONAI's `"['a.yaml', 'b.yaml']"`."""
    if isinstance(value, str) and not Path(value).exists():
        listed = _literal(value)
        value = listed if isinstance(listed, list | tuple) else value.split(",")
    return [Path(str(path)).expanduser() for path in ([value] if isinstance(value, str | Path) else value)]


def _with_underscores(word: str) -> str:
    name, equals, value = word.partition("=")
    return f"--{name[2:].replace('-', '_')}{equals}{value}" if word.startswith("--") else word


def _other_ids(words: Sequence[str]) -> dict[str, Any]:
    values = {}
    remaining = iter(words)
    for word in remaining:
        if not word.startswith("--"):
            raise UserError(
                f"Unexpected word {word!r}. Every value follows an option, as in --dataset_dir scans; "
                "put quotes around one with spaces."
            )
        name, equals, text = word[2:].partition("=")
        text = text if equals else next(remaining, "--")
        if text.startswith("--"):
            raise UserError(f"--{name} is not a known option, or it lacks its value. See --help.")
        values[name] = _literal(text)
    return values


def _literal(text: str) -> Any:
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError):
            return parse(text)
    return text
