"""What an input folder holds, and the walk that finds its files."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ..errors import FileError, UserError
from ..files import OUTPUT_MARKER, parts_of
from ..formats.kinds import Kind
from ..formats.lists import fold
from ..formats.outlines.region import OutlineRef

ORPHAN = "an outline that fits no image. Name it after its image, or list both in a manifest"
_MAX_DEPTH = 100


@dataclass(kw_only=True)
class Folder:
    """An input folder. Names are relative to `root`, with `/` between folders.

    Attributes:
        synthetic: Whether the images are generated phantoms.
        images: Each image's outlines; none for an unlabelled one.
        skipped: Every file that is neither an image nor in use as an outline or a list, with the reason.
        problems: Faults that leave the pairing or the split in doubt.
        listed: The images that lists or a manifest name, in their order, each with its split if it has one.
        held_out: Where the user gave only a part of the split, the images in `val` and `test`.
        unlisted: The images that are left for training by lists of held-out images. They are not scored.
        patients: The manifest's patient of each image.
        has_listed_masks: Whether the manifest, and not their names, pairs masks with images.
        label_names: What an export calls the values of its masks.
        notes: What the user should know, though it stops nothing.
    """

    root: Path
    synthetic: bool = False
    images: dict[str, tuple[OutlineRef, ...]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    problems: list[FileError] = field(default_factory=list)
    listed: dict[str, str | None] | None = None
    held_out: dict[str, str] = field(default_factory=dict)
    unlisted: set[str] = field(default_factory=set)
    patients: dict[str, str] = field(default_factory=dict)
    has_listed_masks: bool = False
    label_names: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def has_splits(self) -> bool:
        """Whether the user has given every image its split."""
        return any((self.listed or {}).values())

    @property
    def given_splits(self) -> dict[str, str]:
        """The split of each image that the user has given one."""
        return {name: split for name, split in (self.listed or {}).items() if split} | self.held_out

    def require_images(self) -> None:
        """Raise `UserError` if there is no image."""
        if not self.images:
            raise UserError(
                f"{self.root} holds no DICOM, PNG, JPEG, BMP, TIFF, NIfTI, NRRD or MetaImage image. "
                "Check --dataset_dir."
            )

    def walk(
        self, inside: PurePosixPath, ancestors: frozenset[Path] = frozenset()
    ) -> Iterator[PurePosixPath]:
        """Yield files in a fixed order, following links but not into a loop or one of our output folders.

        The data file of a MetaImage header is part of that header, and is not yielded.
        """
        if len(ancestors) > _MAX_DEPTH:
            self.skipped[str(inside)] = f"it is over the limit of {_MAX_DEPTH} nested folders. Move it up"
            return
        here = (self.root / inside).resolve()
        if here in ancestors:
            return
        try:
            entries = sorted(os.scandir(here), key=lambda entry: entry.name)
        except OSError as error:
            self.skipped[str(inside)] = f"the folder cannot be read ({error.strerror})"
            return
        if ancestors and any(entry.name == OUTPUT_MARKER for entry in entries):
            return
        headers = (here / entry.name for entry in entries if entry.name.lower().endswith(".mhd"))
        data_files = {str(part) for header in headers for part in parts_of(header)[1:] if part != header}
        for entry in (entry for entry in entries if entry.path not in data_files):
            if not os.path.isdir(entry):  # noqa: PTH112  Unlike the entry's own test, it survives a looping link.
                yield inside / entry.name
            elif not entry.name.startswith("."):
                yield from self.walk(inside / entry.name, ancestors | {here})


def is_clutter(name: str, reason: str = Kind.OTHER.value) -> bool:
    """Say whether a skipped file is too ordinary to mention: a hidden file, a thumbnail cache or text."""
    endings = (".md", ".ini", "thumbs.db", "dicomdir", *[".txt"] * (reason == Kind.OTHER.value))
    return PurePosixPath(name).name.startswith(".") or fold(name).endswith(endings)
