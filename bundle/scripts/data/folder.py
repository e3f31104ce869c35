"""Finding the images in a folder and pairing them with their masks. No file is opened."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ..errors import UserError
from ..files import OUTPUT_MARKER
from ..formats.lists import fold
from ..formats.pictures import SUFFIXES
from .phantoms import Phantoms

_IMAGE_FOLDERS = {"images"}
_MASK_FOLDERS = {"labels", "masks"}
_MASK_ENDING = re.compile(r"_mask(_\d+)?$")


@dataclass(kw_only=True)
class Folder:
    """What an input folder holds. Names are relative to `root`, with `/` between folders.

    Attributes:
        synthetic: Whether the images are generated phantoms.
        images: Each image's masks; none for an unlabelled one.
        skipped: Every other file that is not a mask, with the reason.
        orphans: Masks that fit no image.
        ambiguous: Masks that fit several images, with those images.
    """

    root: Path
    synthetic: bool = False
    images: dict[str, tuple[str, ...]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    orphans: list[str] = field(default_factory=list)
    ambiguous: dict[str, list[str]] = field(default_factory=dict)


def open_folder(dataset_dir: Path | str | None, phantoms: Phantoms) -> Folder:
    """Search `dataset_dir` and its subfolders or, without one, a folder of phantoms."""
    root = phantoms.write() if dataset_dir is None else Path(dataset_dir)
    if not root.is_dir():
        raise UserError(f"--dataset_dir {root} is not a folder.")
    folder = Folder(root=root, synthetic=dataset_dir is None)
    masks = []
    for name in _walk(folder, PurePosixPath(), ancestors=frozenset()):
        if name.name.startswith(".") or name.suffix.lower() not in SUFFIXES:
            folder.skipped[str(name)] = "not a PNG, JPEG, BMP or TIFF picture"
        elif _is_mask(name):
            masks.append(name)
        else:
            folder.images[str(name)] = ()
    if not folder.images:
        raise UserError(f"{root} holds no PNG, JPEG, BMP or TIFF image. Check --dataset_dir.")
    _pair(folder, masks)
    return folder


def is_clutter(name: str) -> bool:
    """Say whether a skipped file is too ordinary to mention: a hidden file, a thumbnail cache or text."""
    return PurePosixPath(name).name.startswith(".") or fold(name).endswith(
        (".txt", ".md", ".ini", "thumbs.db")
    )


def _walk(folder: Folder, inside: PurePosixPath, ancestors: frozenset[Path]) -> Iterator[PurePosixPath]:
    """Yield files in a fixed order, following links but not into a loop or one of our output folders."""
    here = (folder.root / inside).resolve()
    if here in ancestors:
        return
    try:
        entries = sorted(os.scandir(here), key=lambda entry: entry.name)
    except OSError as error:
        folder.skipped[str(inside)] = f"the folder cannot be read ({error.strerror})"
        return
    if ancestors and any(entry.name == OUTPUT_MARKER for entry in entries):
        return
    for entry in entries:
        if not entry.is_dir():
            yield inside / entry.name
        elif not entry.name.startswith("."):
            yield from _walk(folder, inside / entry.name, ancestors | {here})


def _is_mask(name: PurePosixPath) -> bool:
    return bool(_MASK_FOLDERS & set(map(fold, name.parent.parts)) or _MASK_ENDING.search(fold(name.stem)))


def _place(name: PurePosixPath) -> tuple[str, ...]:
    """Return the folders that an image and its masks have in common."""
    return tuple(part for part in map(fold, name.parent.parts) if part not in _IMAGE_FOLDERS | _MASK_FOLDERS)


def _pair(folder: Folder, masks: list[PurePosixPath]) -> None:
    owners = defaultdict(list)
    for image in map(PurePosixPath, folder.images):
        for spelling in (image.stem, image.name):  # `a.jpg_mask.png` tells `a.jpg` from `a.png`.
            owners[_place(image), fold(spelling)].append(str(image))
    for mask in masks:
        match owners.get((_place(mask), _MASK_ENDING.sub("", fold(mask.stem))), []):
            case []:
                folder.orphans.append(str(mask))
            case [owner]:
                folder.images[owner] += (str(mask),)
            case several:
                folder.ambiguous[str(mask)] = several
