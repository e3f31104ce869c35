"""What a folder's manifest and its lists, such as `train.txt`, say about its files."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path, PurePosixPath

from ..errors import FileError, UserError
from ..formats.lists import (
    MANIFEST_COLUMNS,
    SPLIT_WORDS,
    as_posix,
    cells_of,
    fold,
    read_json_lists,
    read_list,
    read_manifest,
)
from ..formats.outlines.region import OutlineRef
from .folder import Folder
from .image_index import ImageIndex
from .naming import split_named, split_of_folders, words_of

SPLITS = ("train", "val", "test")
_MANIFEST = "manifest.csv"
_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".lst", ".list")

_List = tuple[str, str, list[tuple[int, str]]]
"""A list's split, its file and its numbered lines."""


def apply_lists(folder: Folder, index: ImageIndex) -> None:
    """Make the lists the folder's `listed` images or, without one for training, its `held_out` ones."""
    images = _Spellings(folder.root, folder.images, index)
    lists = sorted([*_lists(folder, images), *_json_lists(folder)], key=lambda item: SPLITS.index(item[0]))
    if not lists:
        return
    if folder.has_splits:
        cause = "the manifest has a `split` column too. Keep one of the two."
        folder.problems.append(FileError(lists[0][1], cause))
    listed: dict[str, str | None] = {}
    for split, name, lines in lists:
        folder.skipped.pop(name, None)
        for number, entry in lines:
            try:
                _enter(listed, images.find_listed(entry, name, split), split)
            except UserError as error:
                folder.problems.append(FileError(name, f"line {number}: {error}"))
    if lists[0][0] == "train":
        folder.listed = listed
    else:
        folder.held_out = {image: split for image, split in listed.items() if split}
        folder.unlisted = folder.images.keys() - listed.keys()


def apply_manifest(
    folder: Folder, path: Path | None, names: Iterable[PurePosixPath], index: ImageIndex
) -> None:
    """Enter a manifest's images, masks, patients and splits. By default it is the folder's `manifest.csv`."""
    path = path or next((folder.root / name for name in folder.skipped if fold(name) == _MANIFEST), None)
    if path is None:
        return
    for name in [name for name in folder.skipped if name.rpartition("/")[2] == path.name]:
        if (folder.root / name).resolve() == path.resolve():
            del folder.skipped[name]
    try:
        rows = read_manifest(path)
    except FileError as error:
        folder.problems.append(FileError(path.name, error.cause))
        return
    if unknown := [f"`{column}`" for column in rows[0][1] if column not in MANIFEST_COLUMNS]:
        known = ", ".join(MANIFEST_COLUMNS)
        folder.notes.append(f"{path.name}: the columns {', '.join(unknown)} are not read; only {known} are.")
    images, files = _Spellings(folder.root, folder.images, index), _Spellings(folder.root, map(str, names))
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
    folder.has_listed_masks = bool(masks)
    _replace_outlines(folder, masks)


def refuse_unread_splits(folder: Folder, index: ImageIndex) -> None:
    """Refuse a table that holds images out, if nothing else gives the split."""
    images = _Spellings(folder.root, folder.images, index)
    for name in (n for n in folder.skipped if fold(n).endswith(_LIST_SUFFIXES) and not folder.given_splits):
        with suppress(FileError):
            rows = (cells_of(line) for _, line in read_list(folder.root / name))
            held_out = (
                row for row in rows if {SPLIT_WORDS.get(fold(cell)) for cell in row} & {"val", "test"}
            )
            if any(images.knows(cell) for row in held_out for cell in row):
                cause = (
                    "it seems to give a split. Name it with --manifest, with the columns `image` and `split`."
                )
                folder.problems.append(FileError(name, cause))


def _lists(folder: Folder, images: _Spellings) -> Iterator[_List]:
    """A file like `test_notes.txt` is a list only if it names an image; one like `test.txt` always is."""
    paths = [path for path in map(PurePosixPath, folder.skipped) if not path.name.startswith(".")]
    named = {path: split_named(path.stem) for path in paths if fold(path.suffix) in _LIST_SUFFIXES}
    unions = {path for path in named if "".join(words_of(path.stem)) == "trainval"}
    has_train = any(split == "train" for path, split in named.items() if path not in unions)
    for path, split in named.items():
        if not split or (path in unions and has_train):
            continue
        is_sure = fold(path.stem) in SPLIT_WORDS and fold(path.suffix) == ".txt"
        try:
            lines = read_list(folder.root / path)
        except FileError as error:
            folder.problems.append(FileError(str(path), error.cause))
            continue
        if fold(path.suffix) in (".csv", ".tsv"):  # What comes before the first image is a title or a header.
            rows = (row for row in lines if any(cells_of(row[1])))
            lines = list(dropwhile(lambda row: not images.is_named_in(row[1]), rows))
        if is_sure or any(images.is_named_in(line) for _, line in lines):
            yield split, str(path), lines


def _json_lists(folder: Folder) -> Iterator[_List]:
    for name in folder.skipped:
        if re.fullmatch(r"(?!\.).*split.*\.json", fold(name.rpartition("/")[2])):
            try:
                yield from ((split, name, own) for split, own in read_json_lists(folder.root / name).items())
            except FileError as error:
                folder.problems.append(FileError(name, error.cause))


def _replace_outlines(folder: Folder, masks: Mapping[str, list[str]]) -> None:
    for image, files in masks.items():
        by_name = {outline.file: outline for outline in folder.images[image]}
        folder.skipped |= dict.fromkeys(by_name, f"the manifest does not give it as the mask of {image}")
        folder.images[image] = tuple(by_name.get(file, OutlineRef(file)) for file in dict.fromkeys(files))
    named = {file for files in masks.values() for file in files}
    folder.problems = [problem for problem in folder.problems if problem.name not in named]
    for file in sorted(named):
        folder.skipped.pop(file, None)
        if file in masks or file in (folder.listed or ()):
            folder.problems.append(
                FileError(file, "the manifest has it as an image and as a mask. Mend that.")
            )
        else:
            folder.images.pop(file, None)


def _split(word: str) -> str | None:
    if word and fold(word) not in SPLIT_WORDS:
        raise UserError(f"the split is {word!r}. Write train, val or test.")
    return SPLIT_WORDS.get(fold(word))


def _enter(listed: dict[str, str | None], image: str, split: str | None) -> None:
    earlier = listed.get(image)
    listed[image] = max(filter(None, (earlier, split)), key=SPLITS.index, default=None)
    if split and earlier not in (None, split):
        raise UserError(f"{image} is in {earlier} too. Keep it in one split.")


class _Spellings:
    """Finds a file by any way that a list may write its name. With an `index`, the files are images."""

    def __init__(self, root: Path, names: Iterable[str], index: ImageIndex | None = None) -> None:
        self._root, self._index = root.resolve(), index
        self._names = defaultdict[str, set[str]](set)
        for name in names:
            top, _, rest = name.partition("/")
            tops = ("images",) if index else ("labels", "masks")
            for spelling in (name, rest) if fold(top) in tops else (name,):
                self._names[spelling].add(name)
                self._names[fold(spelling)].add(name)

    def knows(self, entry: str) -> bool:
        """Say whether an entry fits any file."""
        return bool(self._fitting(entry, self._root))

    def is_named_in(self, line: str) -> bool:
        """Say whether a line, or one of its cells, fits any file."""
        return any(map(self.knows, (line, *cells_of(line))))

    def find(self, entry: str, *, beside: Path) -> str:
        """Return the one file that an entry names, or raise `UserError`."""
        return self._only(entry, self._fitting(entry, beside))

    def find_listed(self, line: str, list_name: str, split: str) -> str:
        """Return the image on a line of a split's list, which may go on with a mask or a diagnosis."""
        beside = (self._root / list_name).parent
        cells = cells_of(line)[: None if fold(list_name).endswith((".csv", ".tsv")) else 1]
        # A bare number in a table may be a row's index or a diagnosis, so a longer cell goes first.
        entries = (line, *sorted(cells, key=str.isdecimal))
        found = next(filter(None, (self._fitting(entry, beside) for entry in entries)), set())
        return self._only(line, {name for name in found if split_of_folders(name) == split} or found)

    def _fitting(self, entry: str, beside: Path) -> set[str]:
        found = self._names.get(entry) or self._names.get(fold(entry))
        if not found and (path := Path(os.path.realpath(beside / entry))).is_relative_to(self._root):
            found = self._names.get(path.relative_to(self._root).as_posix())
        if not found and self._index and entry:
            found = {name for name in self._index.of_entry(entry, PurePosixPath()) if name in self._names}
        return found or set()

    def _only(self, entry: str, found: set[str]) -> str:
        if len(found) == 1:
            return min(found)
        if found:
            raise UserError(f"{entry!r} fits {' and '.join(sorted(found)[:5])}. Write its whole path.")
        noun = "image" if self._index else "file"
        raise UserError(f"{entry!r} is no {noun} in the folder. Write its path from the dataset folder.")
