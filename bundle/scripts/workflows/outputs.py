"""Choosing a command's output folder so that nothing is lost, mixed or hidden."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from ..errors import UserError
from ..files import OUTPUT_MARKER, RUNS_DIR, exclusive_folder, write_json
from ..formats.kinds import IMAGE_KINDS, kind_of
from .config import Config


def output_folder(config: Config, ending: str) -> Path:
    """Return `--output_dir`, or `runs/<dataset folder>-<ending>`."""
    source = input_folder(config)
    if config["output_dir"] is None:
        return RUNS_DIR / f"{source.name if source else 'phantoms'}-{ending}"
    folder = Path(config["output_dir"])
    if source and source.is_relative_to(folder.resolve()):
        raise UserError("--output_dir must not be the input folder or hold it. Give a folder of its own.")
    # Our mark would hide a folder's own pictures from every later search for input.
    if _holds_pictures(folder):
        raise UserError(f"--output_dir {folder} holds pictures of yours. Give a folder of its own.")
    return folder


def input_folder(config: Config) -> Path | None:
    """Return the absolute `--dataset_dir`, or `None` for phantoms."""
    return None if config["dataset_dir"] is None else Path(config["dataset_dir"]).resolve()


def numbered(folder: Path) -> Iterator[Path]:
    """Yield a default folder, then its alternatives `-2`, `-3` and so on."""
    yield folder
    yield from (folder.with_name(f"{folder.name}-{number}") for number in count(2))


def check_purpose(folder: Path, purpose: str) -> None:
    """Mark a locked folder with what it is for, unless it is already marked for something else."""
    if not _serves(folder, purpose):
        raise UserError(f"{folder} holds the results of {_purpose_of(folder)}. Give another --output_dir.")
    write_json(folder / OUTPUT_MARKER, purpose)


@contextmanager
def results_folder(config: Config, workflow: str) -> Iterator[Path]:
    """Lock and yield the folder for this workflow's results on this input, and on no other."""
    folder, purpose = output_folder(config, workflow), f"{workflow} on {input_folder(config) or 'phantoms'}"
    if config["output_dir"] is None:
        folder = next(candidate for candidate in numbered(folder) if _serves(candidate, purpose))
    with exclusive_folder(folder):
        check_purpose(folder, purpose)
        yield folder


def _purpose_of(folder: Path) -> str | None:
    marker = folder / OUTPUT_MARKER
    return json.loads(marker.read_bytes() or "null") if marker.exists() else None


def _serves(folder: Path, purpose: str) -> bool:
    return _purpose_of(folder) in (None, purpose)


def _holds_pictures(folder: Path) -> bool:
    for place, subfolders, names in os.walk(folder):
        if OUTPUT_MARKER in names:
            subfolders.clear()
        elif any(kind_of(Path(place, name)) in IMAGE_KINDS for name in names):
            return True
    return False
