"""The rule that pairs by name: two paths are one case if they differ only in words that tell no case apart.

Such words are those for "image" and "mask", whatever all the images share, and a folder's name said again.
The closest spelling wins.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import product
from pathlib import PurePosixPath

from ..formats.lists import as_posix, fold
from ..formats.volumes import SEGMENTATION_SUFFIXES
from .naming import Key, Naming, is_mask_word, place, spellings, stem_words, telling, words_of

_FRAME = re.compile(r"frame(\d+)")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio's.


class ImageIndex:
    """Finds the images that a mask is named after, or that a list or an export names."""

    def __init__(self, images: Iterable[str]) -> None:
        self._by_folder = defaultdict[PurePosixPath, list[PurePosixPath]](list)
        for path in map(PurePosixPath, images):
            self._by_folder[path.parent].append(path)
        folders = [set(_telling_folders(folder)) for folder in self._by_folder]
        self._shared = set.intersection(*folders) if folders else set()
        self._folder_keys: dict[PurePosixPath, list[Key]] = {}
        self._by_key = defaultdict[tuple[Key, str], list[str]](list)
        self._by_tail = defaultdict[Key, list[str]](list)
        for folder, paths in self._by_folder.items():
            own = place(folder)
            for path, spelling in [(each, spelling) for each in paths for spelling in spellings(each)]:
                for key in self._keys_of(folder):
                    self._by_key[key, spelling].append(str(path))
                for start in range(len(own) + 1):
                    self._by_tail[*own[start:], spelling].append(str(path))

    def of_mask(self, name: PurePosixPath, naming: Naming) -> tuple[list[str], int | None]:
        """Return the images that a mask's path fits best, and the frame if it names one."""
        plain, inside = naming.without_suffix(name), naming.inside_labels_dir(name)
        found = []
        for folder in [name.parent] if inside is None else [inside.parent, name.parent]:
            tail = (*place(folder), plain) if inside else ()
            owners, frame = self._exactly(folder, plain) or self._by_tail.get(tail, []), None
            if not owners and (match := _FRAME.fullmatch(plain)):
                owners = self._exactly(folder.parent, fold(folder.name)) or self._by_tail.get(tail[:-1], [])
                frame = int(match[1])
            found.append((owners, frame) if owners else (self._loosely(folder, name), None))
        return min(found, key=lambda item: (not item[0], len(item[0])))

    def of_entry(self, entry: str, beside: PurePosixPath) -> list[str]:
        """Find an image by the path that it had for another program, which may be longer or shorter."""
        written = PurePosixPath(as_posix(entry))
        near, key = PurePosixPath(posixpath.normpath(beside / written.parent)), place(written.parent)
        for name in dict.fromkeys([fold(written.name), _UPLOAD_PREFIX.sub("", fold(written.name))]):
            for own in (name, *self._with_underscores.get(name, ())):
                found = self._exactly(near, own, levels=2) or self._by_key.get((("plain", *key), own))
                longer = (self._by_key.get((("plain", *key[start:]), own)) for start in range(len(key) + 1))
                if found := found or self._by_tail.get((*key, own)) or next(filter(None, longer), None):
                    return found
                if "upload" in key and (own,) in self._by_tail:  # An upload has lost its folders.
                    return self._by_tail[own,]
        return []

    def _keys_of(self, folder: PurePosixPath) -> list[Key]:
        """Return a folder's keys, from its own spelling to what tells it from the other images' folders."""
        if folder not in self._folder_keys:
            words = _telling_folders(folder)
            self._folder_keys[folder] = [
                ("literal", *map(fold, folder.parts)),
                ("plain", *place(folder)),
                ("telling", *words),
                ("own", *(word for word in words if word not in self._shared)),
            ]
        return self._folder_keys[folder]

    def _exactly(self, folder: PurePosixPath, spelling: str, *, levels: int | None = None) -> list[str]:
        keys = ((key, spelling) for key in self._keys_of(folder)[:levels])
        return next(filter(None, map(self._by_key.get, keys)), [])

    def _loosely(self, folder: PurePosixPath, mask: PurePosixPath) -> list[str]:
        words, folders = stem_words(mask), self._keys_of(folder)
        is_numbered = len(words) > 1 and words[-1].isdecimal() and is_mask_word(words[-2])  # As `a_gt_2`.
        tried = (words, words[:-1])[: 1 + is_numbered]
        keys: list[tuple[Key, Key | None]] = [(key, telling(own)) for own in tried for key in folders]
        if found := next(filter(None, map(self._by_words.get, keys)), None):
            return found
        is_nameless = not telling(words)  # Such as 3D Slicer's `Segmentation.seg.nrrd`.
        keys = [
            (key, None) for key in folders if is_nameless and fold(mask.name).endswith(SEGMENTATION_SUFFIXES)
        ]
        return next(filter(None, map(self._by_words.get, keys)), [])

    @cached_property
    def _by_words(self) -> dict[tuple[Key, Key | None], list[str]]:
        index = defaultdict(list)
        named = {path: telling(stem_words(path)) for paths in self._by_folder.values() for path in paths}
        everywhere = set(_shared_ends(list(named.values())))
        are_alike = len(named) > 1 and len(set(named.values())) == 1
        for folder, paths in self._by_folder.items():
            ends = everywhere | set(_shared_ends([named[path] for path in paths]))
            for path in paths:
                words = named[path]
                shorter = [words[1:] if end == 0 else words[:-1] for end in ends]
                shorter += [()] * (are_alike or words == telling(words_of(folder.name)))
                for key in product(self._keys_of(folder), {None, words, *shorter}):
                    index[key].append(str(path))
        return index

    @cached_property
    def _with_underscores(self) -> dict[str, set[str]]:
        """Map the names that a web server gives to uploads back to the files' own."""
        names = defaultdict(set)
        for name in (fold(path.name) for paths in self._by_folder.values() for path in paths):
            names[re.sub(r"[^-\w.]", "", name.replace(" ", "_"))].add(name)
        return names


def _telling_folders(folder: PurePosixPath) -> Key:
    return tuple(filter(None, (" ".join(telling(words_of(part))) for part in folder.parts)))


def _shared_ends(names: Sequence[Key]) -> Iterator[int]:
    """Yield 0 if several names all start with one word, and -1 if they all end with one."""
    for end in (0, -1) if len(names) > 1 and all(names) else ():
        word, *others = {name[end] for name in names}
        if not others and word.isalpha() and len(word) > 1:
            yield end
