"""What a file's path says: whether it is a mask, and of which image."""

import re
from pathlib import PurePosixPath

from ..formats import dicom, pictures, volumes
from ..formats.lists import fold

Key = tuple[str, ...]
"""The folders and the name that an image and its masks have in common."""

SLICER_SUFFIX = ".seg.nrrd"
_SUFFIXES = (*volumes.SUFFIXES, *pictures.SUFFIXES, *dicom.SUFFIXES, ".json")
_ROLE_FOLDER = re.compile(r"(images|labels|masks)(t[rs])?")  # nnU-Net adds `Tr` and `Ts`.
_CHANNEL = re.compile(r"_(\d{4})$")


class Naming:
    """The rules that pair by name. Letter case and the way that accents are stored do not matter.

    Args:
        mask_suffix: What a mask's name adds to its image's.
        labels_dir: A further folder of masks, by its path from the dataset folder.
    """

    def __init__(self, *, mask_suffix: str, labels_dir: PurePosixPath | None) -> None:
        self._ending = re.compile(rf"{re.escape(stem(mask_suffix))}(_\d+)?$")
        self._labels_dir = labels_dir

    def is_mask(self, name: PurePosixPath) -> bool:
        """Say whether a picture or a volume is named like a mask."""
        return bool(
            self.is_in_labels_dir(name)
            or {"labels", "masks"} & {role[1] for role in _roles(name)}
            or self._ending.search(stem(name.name))
            or fold(name.name).endswith(volumes.SEGMENTATION_SUFFIXES)
        )

    def is_in_labels_dir(self, name: PurePosixPath) -> bool:
        """Say whether a file is in `--labels_dir`."""
        return self._labels_dir in name.parents

    def is_further_channel(self, name: PurePosixPath) -> bool:
        """Say whether an image is the second or a later channel of an nnU-Net case."""
        channel = _nnunet_channel(name)
        return channel is not None and int(channel[1]) > 0

    def image_keys(self, name: PurePosixPath) -> set[Key]:
        """Return an image's keys. The one with its extension tells `a.jpg` from `a.png`."""
        spellings = {stem(name.name), fold(name.name)}
        if channel := _nnunet_channel(name):
            spellings.add(channel.string[: channel.start()])
        return {(*place(name), spelling) for spelling in spellings}

    def mask_key(self, name: PurePosixPath) -> Key:
        """Return the key of the image that a mask is named after."""
        if self._labels_dir and self.is_in_labels_dir(name):
            name = name.relative_to(self._labels_dir)
        return (*place(name), self._ending.sub("", stem(name.name)))


def frame_path(name: str, frame: int, count: int) -> str:
    """Return what a file about one of an image's `count` frames is named after, so that it pairs again."""
    return f"{name}/frame{frame:05}" if count > 1 else name


def stem(name: str) -> str:
    """Fold a file name and take off its extension. The dots of a DICOM UID stay."""
    name = fold(name)
    return next((name.removesuffix(suffix) for suffix in _SUFFIXES if name.endswith(suffix)), name)


def place(name: PurePosixPath) -> Key:
    """Return a file's folders, without those that only say whether it is an image or a mask."""
    parts = (
        role[2] if (role := _ROLE_FOLDER.fullmatch(part)) else part for part in map(fold, name.parent.parts)
    )
    return tuple(filter(None, parts))


def _roles(name: PurePosixPath) -> list[re.Match[str]]:
    return [role for part in name.parent.parts if (role := _ROLE_FOLDER.fullmatch(fold(part)))]


def _nnunet_channel(name: PurePosixPath) -> re.Match[str] | None:
    return _CHANNEL.search(stem(name.name)) if any(role[2] for role in _roles(name)) else None
