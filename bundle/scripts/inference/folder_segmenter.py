"""Segmenting every image of a folder into a folder of masks."""

import errno
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import tee
from pathlib import Path

import numpy as np

from ..data.folder import Folder
from ..data.samples import Prepared, prepare
from ..errors import FileError
from ..formats.masks import was_edited, write_mask
from ..formats.pictures import read_frame
from .predictor import Predictor


@dataclass(frozen=True, kw_only=True)
class Result:
    """What became of one input file: a row of `results.csv`."""

    input: str
    status: str
    frame: int | None = None
    message: str = ""
    mask: str = ""
    area_px: int | None = None


class FolderSegmenter:
    """Writes `masks/<input path>_mask.png` for each image. One bad file never stops the rest.

    The input's extension stays in the name, so `a.png` and `a.jpg` cannot collide.
    """

    def __init__(self, *, predictor: Predictor, folder: Folder) -> None:
        self.predictor = predictor
        self.folder = folder

    def run(self, output_dir: Path) -> Iterator[Result]:
        """Yield one result for each image and each skipped file, as it is known."""
        unread = [
            Result(input=name, status="skipped", message=why) for name, why in self.folder.skipped.items()
        ]
        names, items = tee(self._read(unread))
        masks = self.predictor.predict(item for _, item in items)
        for (name, _), mask in zip(names, masks, strict=True):
            yield _save(name, mask, output_dir)
        yield from unread

    def _read(self, unread: list[Result]) -> Iterator[tuple[str, Prepared]]:
        for name in self.folder.images:
            try:
                yield name, prepare(self.predictor.preprocessing, read_frame(self.folder.root / name))
            except FileError as error:
                unread.append(Result(input=name, status="failed", message=error.cause))


def _save(name: str, mask: np.ndarray, output_dir: Path) -> Result:
    target = f"masks/{name}_mask.png"
    try:
        if (output_dir / target).exists() and was_edited(output_dir / target):
            message = "its mask has been edited, and is kept. Delete the mask to segment it again."
            return Result(input=name, frame=0, status="skipped", message=message, mask=target)
        write_mask(output_dir / target, mask)
    except FileError:
        return Result(
            input=name, frame=0, status="failed", message=f"{target} is in the way. Move or delete it."
        )
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
        return Result(
            input=name, frame=0, status="failed", message="its name is too long for its mask. Shorten it."
        )
    return Result(input=name, frame=0, status="ok", mask=target, area_px=int(np.count_nonzero(mask)))
