"""The `masks/` folder: where each input's masks go, and keeping those that a person edited."""

import errno
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from ..errors import FileError
from ..formats import volumes
from ..formats.masks import read_mask, write_mask, write_volume_mask
from ..formats.scan import Scan
from .ledger import Result

_EDITED = "its mask has been edited, and is kept. Delete the mask to segment it again."
PATH_ERRORS = (errno.ENAMETOOLONG, errno.ENOTDIR, errno.EEXIST, errno.EISDIR)
"""The failures to write that concern one name, and not the disk."""


class MaskStore:
    """Mirrors the input tree. Extensions stay in the names, so `a.png` and `a.jpg` cannot collide."""

    def __init__(self, output_dir: Path) -> None:
        self._output_dir = output_dir

    def save(self, name: str, scan: Scan, masks: Iterable[np.ndarray]) -> Iterator[Result]:
        """Write a scan's masks as they come, and yield a result for each frame."""
        if isinstance(scan, volumes.VolumeScan):
            stack = np.stack(list(masks))
            suffix = next(suffix for suffix in volumes.SUFFIXES if name.lower().endswith(suffix))
            write = partial(write_volume_mask, masks=stack, source=scan)
            outcome = self._write(f"masks/{name}_mask{suffix}", write)
            yield from (outcome(input=name, frame=frame) for frame in range(len(stack)))
            return
        for frame, mask in enumerate(masks):
            target = f"masks/{name}{f'/frame{frame:05}' if scan.count > 1 else ''}_mask.png"
            yield self._write(target, partial(write_mask, mask=mask))(input=name, frame=frame)

    def discard(self, targets: Iterable[str]) -> None:
        """Delete masks that no longer answer to any input, unless they were edited."""
        for path in (self._output_dir / target for target in targets):
            with suppress(FileError):
                if not read_mask(path)[1]:
                    path.unlink()

    def _write(self, target: str, write: Callable[[Path], None]) -> Callable[..., Result]:
        path = self._output_dir / target
        try:
            if path.exists() and read_mask(path)[1]:
                return partial(Result, status="skipped", message=_EDITED, mask=target)
            write(path)
        except FileError:
            return partial(Result, status="failed", message=f"{target} is in the way. Move or delete it.")
        except OSError as error:
            if error.errno not in PATH_ERRORS:  # A full disk would fail every other file too.
                raise
            message = f"its mask cannot be written ({error.strerror}). Rename it."
            return partial(Result, status="failed", message=message)
        return partial(Result, status="ok", mask=target)
