"""A run's last two checkpoints on disk."""

import logging
from pathlib import Path

from ..errors import UserError
from ..files import check_format, exists
from ..tensor_files import is_intact, load_tensors, save_tensors
from .trainer import MethodTrainer

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
LAST, PREVIOUS = NAMES = "checkpoint.pt", "checkpoint-previous.pt"
_DAMAGED = "checkpoint-damaged.pt"


def save(trainer: MethodTrainer, folder: Path) -> None:
    """Write a checkpoint, and keep the one before it."""
    content = {"format_version": FORMAT_VERSION, **trainer.snapshot()}
    save_tensors(folder / LAST, content, backup=folder / PREVIOUS)


def newest_intact(folder: Path) -> Path | None:
    """Return the checkpoint to resume from, or `None` for a new run.

    A damaged one is set aside. If no other is left, the command stops once, since to go on is to start anew.
    """
    paths = [folder / name for name in NAMES if exists(folder / name)]
    for path in paths:
        if is_intact(path):
            return path
        logger.warning("%s is damaged, and is set aside as %s.", path, _DAMAGED)
        path.replace(folder / _DAMAGED)
    if paths:
        raise UserError(
            f"{paths[0]} is damaged, and there is no earlier checkpoint. Restore it from a backup, or "
            "else the same command trains from the start."
        )
    return None


def resume(trainer: MethodTrainer, path: Path) -> None:
    """Restore the trainer from a checkpoint."""
    snapshot = load_tensors(path)
    check_format(snapshot.get("format_version"), FORMAT_VERSION, path)
    try:
        trainer.restore(snapshot)
    except RuntimeError as error:
        raise UserError(
            f"{path} no longer fits the network, as when an edited outline adds a class. "
            "Undo that edit, or start anew with another --output_dir."
        ) from error
