"""The split that the names of folders, files or exports express."""

from collections.abc import Mapping

from .folder import Folder
from .naming import split_named, split_of_folders


def apply_named_splits(folder: Folder, subsets: Mapping[str, str]) -> None:
    """Give the images the splits that their folders name, or else their exports or their own names.

    A `train/` beside held-out outlines fixes the whole split. Otherwise the held-out images stay held out,
    and the rest are drawn. A lone `test.json` or `test_1.png` is just a name, so those need a `train` too.
    """
    if folder.has_splits:
        return
    images = [name for name in folder.images if folder.listed is None or name in folder.listed]
    named = {name: split for name in images if (split := split_of_folders(name))}
    by_file = {name: split for name in images if (split := split_named(name.rpartition("/")[2]))}
    for other in (subsets, by_file):
        if set(named.values()) <= {"train"} < set(other.values()):
            named |= {name: other[name] for name in images if name in other}
    named |= folder.held_out
    held_out = {name: split for name, split in named.items() if split != "train"}
    if "train" in named.values() and any(folder.images[name] for name in held_out):
        folder.listed, held_out = {name: named.get(name, "train") for name in images}, {}
    folder.held_out = held_out
