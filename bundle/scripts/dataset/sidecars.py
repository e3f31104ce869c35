"""The small text files of an export: YOLO's labels, and the names of classes."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import PurePosixPath

from ..errors import FileError
from ..formats.lists import fold
from ..formats.outlines import yolo
from ..formats.outlines.label_names import (
    MASK_NAMES,
    YOLO_NAMES,
    read_mask_names,
    read_yolo_folders,
    read_yolo_names,
)
from .folder import Folder
from .naming import count_mask_words
from .pairing import Pairing


def add_yolo_labels(folder: Folder, pairing: Pairing, names: list[PurePosixPath]) -> None:
    """Pair the text files that are named after images, if the folder is a YOLO export of polygons.

    In any other folder they may be notes or diagnoses, and an empty one does not say that a scan is normal.
    """
    texts = [n for n in names if n.suffix.lower() == yolo.SUFFIX and not n.name.startswith(".")]
    owned = {name for name in texts if pairing.named_after(name)[0]}
    found = {name: _try_yolo(folder, name) for name in texts if name in owned or count_mask_words(name)}
    tables = [name for name in names if fold(name.name).endswith(YOLO_NAMES)]
    is_export = True in found.values()
    names_for = cache(lambda place: "\n".join(_nearest_names(folder, tables, place)))
    for name, outcome in found.items():
        if outcome is True or (is_export and name in owned):
            folder.skipped.pop(str(name), None)
            pairing.add_named(name, names_for(name.parent))
        elif isinstance(outcome, str) and name in owned and (tables or count_mask_words(name)):
            folder.skipped[str(name)] = outcome
    for table in tables if is_export else ():
        with suppress(FileError):  # Reading its names has said why.
            splits = {
                table.parent / own: split for own, split in read_yolo_folders(folder.root / table).items()
            }
            for image in folder.images if splits else ():
                if place := next((own for own in PurePosixPath(image).parents if own in splits), None):
                    pairing.subsets[image] = splits[place]


def add_mask_names(folder: Folder) -> None:
    """Enter what an export declares its masks' values to mean."""
    for name in [name for name in folder.skipped if fold(name.rpartition("/")[2]) in MASK_NAMES]:
        try:
            declared = read_mask_names(folder.root / name)
        except FileError as error:
            folder.problems.append(FileError(name, error.cause))
            continue
        for value, label in declared.items():
            folder.skipped.pop(name, None)
            if (earlier := folder.label_names.setdefault(value, label)) != label:
                cause = f"it calls {value} {label!r}, and another export here {earlier!r}. Make them agree."
                folder.problems.append(FileError(name, cause))


def _try_yolo(folder: Folder, name: PurePosixPath) -> bool | str:
    """Say whether a file holds polygons, or else why it is no YOLO file."""
    try:
        return bool(yolo.read_yolo(folder.root / name).shapes)
    except FileError as error:
        return error.cause


def _nearest_names(folder: Folder, tables: list[PurePosixPath], place: PurePosixPath) -> Iterator[str]:
    for parent in (place, *place.parents):
        for table in (table for table in tables if table.parent == parent):
            try:
                names = read_yolo_names(folder.root / table)
            except FileError as error:
                if all(problem.name != str(table) for problem in folder.problems):
                    folder.problems.append(FileError(str(table), error.cause))
                return
            if names:
                folder.skipped.pop(str(table), None)
                yield from names
                return
