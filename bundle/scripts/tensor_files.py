"""Saving tensors atomically. It stands apart from `files`, which must not import torch."""

import io
from pathlib import Path

import torch

from .files import atomic_write


def save_tensors(path: Path, content: object) -> None:
    """Write what `torch.load` reads. Given a file, torch would turn a full disk into an obscure error."""
    buffer = io.BytesIO()
    torch.save(content, buffer)
    with atomic_write(path) as stream:
        stream.write(buffer.getbuffer())
