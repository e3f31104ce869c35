"""Decoded arrays in memory-mapped files, which processes share and later runs reuse."""

import hashlib
import logging
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from ... import __version__
from ..errors import UserError
from ..files import OUTPUT_MARKER, atomic_write
from .workers import attempt_all

logger = logging.getLogger(__name__)


_SHARD_BYTES = 2**26


def key_of(*parts: object) -> str:
    """Return a short digest of all that a cached value depends on."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


class _Shard:
    """Named arrays: in memory while they are gathered, and then in a file that never changes."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.size = 0
        self.file: Any = None

    def map(self, path: Path) -> None:
        self.file, self.arrays = safe_open(path, "numpy"), {}


@dataclass(frozen=True, slots=True)
class StoredArray:
    """An array of which only the rows that are asked for are read."""

    _shard: _Shard
    _name: str

    @property
    def shape(self) -> tuple[int, ...]:
        shard = self._shard
        return tuple(
            shard.file.get_slice(self._name).get_shape() if shard.file else shard.arrays[self._name].shape
        )

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: int | slice) -> np.ndarray:
        shard = self._shard
        return (shard.file.get_slice(self._name) if shard.file else shard.arrays[self._name])[rows]


class Cache:
    """Gives named arrays by key.

    Each file is written whole under a new name, so jobs need no lock and a kill damages nothing.

    Args:
        cache_dir: Where to keep the files. Without it they have no name, and go with this object.
        kind: What is kept, as the start of a subfolder's name.
        recipe: All that the arrays depend on, beside their keys.
    """

    def __init__(self, cache_dir: Path | str | None, kind: str, recipe: object = None) -> None:
        self._folder = Path(cache_dir, f"{kind}-{key_of(__version__, recipe)}") if cache_dir else None
        self._entries: dict[str, dict[str, StoredArray]] = {}
        for path in sorted(self._folder.glob("*.safetensors")) if self._folder else ():
            try:
                (shard := _Shard()).map(path)
            except SafetensorError:
                logger.warning("%s is damaged, so its part of the cache is made again.", path)
                path.unlink(missing_ok=True)
            else:
                self._enter(shard, shard.file.keys())

    def __getitem__(self, key: str) -> dict[str, StoredArray]:
        return self._entries[key]

    def fill[T](
        self, items: Mapping[str, T], make: Callable[[T], dict[str, np.ndarray]]
    ) -> dict[str, UserError]:
        """Make the arrays of each key that has none yet. Return the failures, which are not kept."""
        missing = {key: item for key, item in items.items() if key not in self._entries}
        failures, shard = {}, _Shard()
        if self._folder and len(missing) < len(items):
            logger.info("%d of %d files are in %s.", len(items) - len(missing), len(items), self._folder)
        for key, arrays in zip(missing, attempt_all(make, list(missing.values())), strict=True):
            if isinstance(arrays, UserError):
                failures[key] = arrays
                continue
            # Left where torch put them, these arrays would fragment the heap without bound.
            named = {f"{key}/{name}": array.copy() for name, array in arrays.items()}
            shard.arrays |= named
            shard.size += sum(array.nbytes for array in named.values())
            self._enter(shard, list(named))
            if shard.size >= _SHARD_BYTES:
                self._store(shard)
                shard = _Shard()
        if self._folder and shard.arrays:
            self._store(shard)
        return failures

    def _enter(self, shard: _Shard, names: list[str]) -> None:
        for name in names:
            key, _, part = name.partition("/")
            self._entries.setdefault(key, {})[part] = StoredArray(shard, name)

    def _store(self, shard: _Shard) -> None:
        with TemporaryDirectory(ignore_cleanup_errors=True) as temporary:  # A mapping outlives its file.
            path = Path(self._folder or temporary, f"{uuid.uuid4().hex}.safetensors")
            with atomic_write(path) as stream:
                path.with_name(OUTPUT_MARKER).touch()
                stream.write(safetensors.numpy.save(shard.arrays))
            shard.map(path)
