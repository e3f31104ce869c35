"""Saving and loading tensors. It stands apart from `files`, which must not import torch."""

import io
import zipfile
import zlib
from pathlib import Path
from typing import Any

import torch

from .files import atomic_write


def save_tensors(path: Path, content: object, *, backup: Path | None = None) -> None:
    """Write what `torch.load` reads. Given a file, torch would turn a full disk into an obscure error."""
    buffer = io.BytesIO()
    torch.save(content, buffer)
    with atomic_write(path, backup=backup) as stream:
        stream.write(buffer.getbuffer())


def is_intact(path: Path) -> bool:
    """Say whether a file matches its own checksums, which `torch.load` does not read."""
    data = io.BytesIO(path.read_bytes())
    try:
        with zipfile.ZipFile(data) as archive:
            return archive.testzip() is None
    except zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError:
        return False


def load_tensors(path: Path) -> Any:
    """Read tensors and plain values onto the CPU, running no code from the file."""
    return torch.load(path, map_location="cpu", weights_only=True)
