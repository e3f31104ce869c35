"""The split that a folder's `train.txt`, `val.txt` and `test.txt` fix."""

from collections import defaultdict

from ..errors import UserError, bullets
from ..formats.lists import fold, read_list
from .folder import Folder

SIDES = ("train", "val", "test")


def listed_sides(folder: Folder) -> dict[str, str] | None:
    """Return the side of each listed image, in the lists' order, or `None` if there are no lists."""
    lists = {side: name for side in SIDES for name in folder.skipped if fold(name) == f"{side}.txt"}
    if not lists:
        return None
    spellings = _spellings(folder)
    sides: dict[str, str] = {}
    problems = []
    for side, list_name in lists.items():
        for number, entry in read_list(folder.root / list_name):
            found = spellings.get(entry) or spellings.get(fold(entry), set())
            if len(found) != 1:
                cause = "fits several images" if found else "is not an image in the folder"
                problems.append(f"{list_name}, line {number}: {entry!r} {cause}")
            elif (first := sides.setdefault(min(found), side)) != side:
                problems.append(f"{list_name}, line {number}: {entry!r} is in {lists[first]} too")
    if problems:
        raise UserError(
            f"The lists in {folder.root} must name each image once, one to a line, with its extension, "
            f"relative to images/ if that exists and else to the folder:{bullets(problems)}"
        )
    return sides


def _spellings(folder: Folder) -> dict[str, set[str]]:
    """Map each way that a list may write an image's name to the images that it fits."""
    spellings = defaultdict(set)
    for name in folder.images:
        top, _, rest = name.partition("/")
        for spelling in (name, rest) if fold(top) == "images" else (name,):
            spellings[spelling].add(name)
            spellings[fold(spelling)].add(name)
    return spellings
