"""What a folder's manifest and its `train.txt`, `val.txt` and `test.txt` say about its files."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from ..errors import FileError, UserError
from ..formats.lists import as_posix, fold, read_list, read_manifest
from ..formats.outlines.region import OutlineRef
from .folder import Folder

SPLITS = ("train", "val", "test")
_SPLIT_WORDS = {
    **{split: split for split in SPLITS},
    **{"training": "train", "valid": "val", "validation": "val", "testing": "test", "": None},
}
_MANIFEST = "manifest.csv"


def apply_lists(folder: Folder) -> None:
    """Make the lists, if there are any, the folder's `listed` images."""
    lists = {split: name for split in SPLITS for name in folder.skipped if fold(name) == f"{split}.txt"}
    if not lists:
        return
    if folder.has_splits:
        cause = "the manifest has a `split` column too. Keep one of the two."
        folder.problems.append(FileError(next(iter(lists.values())), cause))
    images = _Spellings(folder.root, folder.images, "image")
    folder.listed = {}
    for split, list_name in lists.items():
        del folder.skipped[list_name]
        try:
            lines = read_list(folder.root / list_name)
        except FileError as error:
            folder.problems.append(FileError(list_name, error.cause))
            continue
        for number, entry in lines:
            try:
                _enter(folder.listed, images.find(entry), split)
            except UserError as error:
                folder.problems.append(FileError(list_name, f"line {number}: {error}"))


def apply_manifest(folder: Folder, path: Path | None, names: Iterable[PurePosixPath]) -> None:
    """Enter a manifest's images, masks, patients and splits. By default it is the folder's `manifest.csv`."""
    path = path or next((folder.root / name for name in folder.skipped if fold(name) == _MANIFEST), None)
    if path is None:
        return
    folder.skipped.pop(path.name, None)
    try:
        rows = read_manifest(path)
    except FileError as error:
        folder.problems.append(FileError(path.name, error.cause))
        return
    images, files = (
        _Spellings(folder.root, folder.images, "image"),
        _Spellings(folder.root, map(str, names), "file"),
    )
    listed: dict[str, str | None] = {}
    masks = defaultdict[str, list[str]](list)
    for number, row in rows:
        try:
            image = images.find(as_posix(row["image"]), beside=path.parent)
            _enter(listed, image, _split(row.get("split", "")))
            if (patient := row.get("patient")) and folder.patients.setdefault(image, patient) != patient:
                raise UserError(f"{image} has another patient on an earlier line. Give it one.")
            if "mask" in row:
                masks[image] += [files.find(as_posix(row["mask"]), beside=path.parent)] if row["mask"] else []
        except UserError as error:
            folder.problems.append(FileError(path.name, f"line {number}: {error}"))
    default = "train" if any(listed.values()) else None
    folder.listed = {image: split or default for image, split in listed.items()}
    _replace_outlines(folder, masks)


def _replace_outlines(folder: Folder, masks: Mapping[str, list[str]]) -> None:
    for image, files in masks.items():
        by_name = {outline.file: outline for outline in folder.images[image]}
        folder.skipped |= dict.fromkeys(by_name, f"the manifest does not give it as the mask of {image}")
        folder.images[image] = tuple(by_name.get(file, OutlineRef(file)) for file in dict.fromkeys(files))
    named = {file for files in masks.values() for file in files}
    folder.problems = [problem for problem in folder.problems if problem.name not in named]
    for file in sorted(named):
        folder.skipped.pop(file, None)
        if file in masks:
            folder.problems.append(
                FileError(file, "the manifest has it as an image and as a mask. Mend that.")
            )
        else:
            folder.images.pop(file, None)


def _split(word: str) -> str | None:
    if fold(word) not in _SPLIT_WORDS:
        raise UserError(f"the split is {word!r}. Write train, val or test.")
    return _SPLIT_WORDS[fold(word)]


def _enter(listed: dict[str, str | None], image: str, split: str | None) -> None:
    if split and listed.get(image) not in (None, split):
        raise UserError(f"{image} is in {listed[image]} too. Keep it in one split.")
    listed[image] = listed.get(image) or split


class _Spellings:
    """Finds a file by any way that a list may write its name."""

    def __init__(self, root: Path, names: Iterable[str], noun: str) -> None:
        self._root, self._noun = root.resolve(), noun
        self._names = defaultdict[str, set[str]](set)
        for name in names:
            top, _, rest = name.partition("/")
            tops = ("images",) if noun == "image" else ("labels", "masks")
            for spelling in (name, rest) if fold(top) in tops else (name,):
                self._names[spelling].add(name)
                self._names[fold(spelling)].add(name)

    def find(self, entry: str, *, beside: Path | None = None) -> str:
        """Return the one file that an entry names, or raise `UserError`."""
        found = self._names.get(entry) or self._names.get(fold(entry))
        if not found and (path := ((beside or self._root) / entry).resolve()).is_relative_to(self._root):
            found = self._names.get(path.relative_to(self._root).as_posix())
        if found and len(found) == 1:
            return min(found)
        if found:
            raise UserError(f"{entry!r} fits {' and '.join(sorted(found))}. Write its whole path.")
        raise UserError(
            f"{entry!r} is no {self._noun} in the folder. Write one path, with its extension, "
            "from the dataset folder or its images/."
        )
