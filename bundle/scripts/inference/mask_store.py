"""The `masks/` folder: where each input's masks go, and keeping those that a person edited."""

import errno
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from ..data.naming import frame_path
from ..errors import FileError
from ..formats import volumes
from ..formats.masks import read_mask, write_mask, write_volume_mask
from ..formats.outlines.reader import read_regions
from ..formats.outlines.region import OutlineRef
from ..formats.scan import Scan
from .ledger import Result

_EDITED = "its mask has been edited, and is kept and measured. Delete the mask to segment it again."
PATH_ERRORS = (errno.ENAMETOOLONG, errno.ENOTDIR, errno.EEXIST, errno.EISDIR, errno.EACCES, errno.EPERM)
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
            target = f"masks/{frame_path(name, frame, scan.count)}_mask.png"
            yield self._write(target, partial(write_mask, mask=mask))(input=name, frame=frame)

    def read_edited(self, target: str, *, scan: Scan, count: int) -> np.ndarray | None:
        """Return the (frames, H, W) classes of an edited mask, in whatever mode it was saved, if it is clear.

        `count` is the number of classes, with the background.
        """
        masks = np.zeros((scan.count if isinstance(scan, volumes.VolumeScan) else 1, *scan.shape), np.uint8)
        try:
            regions = read_regions(self._output_dir, OutlineRef(target, frame=0), scan, contours="keep")
        except FileError:
            return None
        for frame, label, inside in regions:
            if count > 2 and not (label.isdecimal() and int(label) < count):
                return None
            masks[frame][inside] = int(label) if count > 2 else 1
        return masks

    def discard(self, targets: Iterable[str]) -> None:
        """Delete masks that no longer answer to any input, unless they were edited."""
        for path in (self._output_dir / target for target in targets):
            with suppress(FileError, OSError):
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
            message = (
                f"{target} cannot be written ({error.strerror}). Close or unlock it, or rename the image."
            )
            return partial(Result, status="failed", message=message)
        return partial(Result, status="ok", mask=target)
