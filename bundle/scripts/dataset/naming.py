"""What the words of a path say: that a file is a mask, of which image, and in which split."""

import re
from functools import lru_cache
from pathlib import PurePosixPath

from ..formats import dicom, pictures, volumes
from ..formats.lists import SPLIT_WORDS, fold
from ..formats.outlines import yolo

Key = tuple[str, ...]

_SUFFIXES = (*volumes.SUFFIXES, *pictures.SUFFIXES, *dicom.SUFFIXES, ".json", yolo.SUFFIX)
_ROLE_FOLDER = re.compile(r"(images|labels|masks)(t[rs])?")  # nnU-Net adds `Tr` and `Ts`.
_CHANNEL = re.compile(r"_(\d{4})$")
_MASK_WORD = re.compile(
    r"(mask|label(map)?|annotation|ann|seg|segmentation(class)?|gt|(ground)?truth|outline|contour)s?"
)
_IMAGE_WORD = re.compile(
    r"((jpeg)?image|img|scan|original|raw|us|ultrasound|bmode|input|frame|volume|dicom|data|dir)s?"
)
_COMPOUND = re.compile(
    r"\b(ground(?= truth)|segmentation(?= class)|jpeg(?= image)|held(?= out)|hold(?= out)) "
)
_SPLIT_WORDS = SPLIT_WORDS | dict.fromkeys(("holdout", "heldout", "imagests", "labelsts", "masksts"), "test")
_SPLIT_WORDS |= dict.fromkeys(("imagestr", "labelstr"), "train")


class Naming:
    """The user's own words for a mask, beside the usual ones.

    Args:
        mask_suffix: What a mask's name adds to its image's.
        labels_dir: A further folder of masks, by its path from the dataset folder.
    """

    def __init__(self, *, mask_suffix: str, labels_dir: PurePosixPath | None) -> None:
        self._ending = re.compile(rf"{re.escape(stem(mask_suffix))}(_\d+)?$")
        self._labels_dir = labels_dir

    def is_mask(self, name: PurePosixPath) -> bool:
        """Say whether a picture or a volume is named like a mask, even if it has no image."""
        return bool(
            self.inside_labels_dir(name)
            or {"labels", "masks"} & {role[1] for role in _roles(name)}
            or self._ending.search(stem(name.name))
            or fold(name.name).endswith(volumes.SEGMENTATION_SUFFIXES)
        )

    def inside_labels_dir(self, name: PurePosixPath) -> PurePosixPath | None:
        """Return a file's path from `--labels_dir`, if it is in there."""
        return name.relative_to(self._labels_dir) if self._labels_dir in name.parents else None  # type: ignore[arg-type]

    def without_suffix(self, name: PurePosixPath) -> str:
        """Return a mask's name without its extension and `--mask_suffix`."""
        return self._ending.sub("", stem(name.name))


@lru_cache(maxsize=4096)
def words_of(text: str) -> Key:
    """Return the folded words and numbers of a name, as in `Ground Truth`, `img_01` or `testImages`."""
    spaced = fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))
    return tuple(_COMPOUND.sub(r"\1", " ".join(re.findall(r"\d+|[^\W\d_]+", spaced))).split())


def stem_words(name: PurePosixPath) -> Key:
    """Return the words of a file's name, without its extension."""
    extension = len(fold(name.name)) - len(stem(name.name))
    return words_of(name.name[: len(name.name) - extension])


def is_mask_word(word: str) -> bool:
    """Say whether a word says that a file is a mask."""
    return bool(_MASK_WORD.fullmatch(word))


def count_mask_words(name: PurePosixPath) -> int:
    """Count the words of a path that say `mask` in some way."""
    return sum(map(is_mask_word, words_of(str(name))))


def telling(words: Key) -> Key:
    """Leave out the words that only say whether something is an image or a mask."""
    return tuple(word for word in words if not (is_mask_word(word) or _IMAGE_WORD.fullmatch(word)))


def split_named(text: str) -> str | None:
    """Return the split that a folder's or a file's name speaks of, if it is just one."""
    words = (re.sub(r"(?<=.)(set|data|images|list)$", "", word) for word in (fold(text), *words_of(text)))
    splits = {_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS}
    return "train" if splits == {"train", "val"} else splits.pop() if len(splits) == 1 else None


def split_of_folders(name: str) -> str | None:
    """Return the split of the innermost folder around a file that is named after one."""
    return next(filter(None, map(split_named, reversed(name.split("/")[:-1]))), None)


def is_further_channel(name: PurePosixPath) -> bool:
    """Say whether an image is the second or a later channel of an nnU-Net case."""
    channel = _nnunet_channel(name)
    return channel is not None and int(channel[1]) > 0


def spellings(image: PurePosixPath) -> set[str]:
    """Return the ways to write an image's name. The one with its extension tells `a.jpg` from `a.png`."""
    channel = _nnunet_channel(image)
    return {stem(image.name), fold(image.name), *([channel.string[: channel.start()]] if channel else ())}


def frame_path(name: str, frame: int, count: int) -> str:
    """Return what a file about one of an image's `count` frames is named after, so that it pairs again."""
    return f"{name}/frame{frame:05}" if count > 1 else name


def stem(name: str) -> str:
    """Fold a file name and take off its extension. The dots of a DICOM UID stay."""
    name = fold(name)
    return next((name.removesuffix(suffix) for suffix in _SUFFIXES if name.endswith(suffix)), name)


def place(folder: PurePosixPath) -> Key:
    """Return a path's folders, without `images`, `labels` and `masks`."""
    parts = (role[2] if (role := _ROLE_FOLDER.fullmatch(part)) else part for part in map(fold, folder.parts))
    return tuple(filter(None, parts))


def _roles(name: PurePosixPath) -> list[re.Match[str]]:
    return [role for part in name.parts[:-1] if (role := _ROLE_FOLDER.fullmatch(fold(part)))]


def _nnunet_channel(name: PurePosixPath) -> re.Match[str] | None:
    return _CHANNEL.search(stem(name.name)) if any(role[2] for role in _roles(name)) else None
