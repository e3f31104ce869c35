"""Giving each outline file to its images: by name, by the names inside it, or by DICOM UID."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import PurePosixPath

from ..errors import FileError, reading
from ..formats import dicom
from ..formats.kinds import Kind, kind_of
from ..formats.outlines.annotations import TOOLS, read_drawings
from ..formats.outlines.region import OutlineRef
from ..formats.outlines.segmentation import is_own_result, outlined_uids
from .folder import ORPHAN, Folder
from .image_index import ImageIndex
from .naming import Naming, split_named, split_of_folders


class Pairing:
    """Enters outlines into a folder whose images are known.

    Args:
        folder: Gains the outlines, and the strays and problems that are found.
        naming: The rules for names.
        keep_empty: Whether an image that an export lists without a shape is outlined as empty.

    Attributes:
        subsets: The split that an export puts an image in, or that the export is named after.
    """

    def __init__(self, folder: Folder, naming: Naming, *, keep_empty: bool) -> None:
        self._folder, self._naming, self._keep_empty = folder, naming, keep_empty
        self._strays = defaultdict[str, list[str]](list)
        self.index = ImageIndex(folder.images)
        self.subsets: dict[str, str] = {}

    def add(self, name: PurePosixPath, kind: Kind) -> None:
        """Pair one file."""
        add = {Kind.SEGMENTATION: self._add_segmentation, Kind.ANNOTATIONS: self._add_annotations}
        try:
            add.get(kind, self.add_named)(name)
        except FileError as error:
            self._folder.problems.append(FileError(str(name), error.cause))

    def named_after(self, name: PurePosixPath) -> tuple[list[str], int | None]:
        """Return the images that a file is named after, and the frame if it names one."""
        return self.index.of_mask(name, self._naming)

    def add_named(self, name: PurePosixPath, entry: str = "") -> None:
        """Pair a file that is named after its image."""
        owners, frame = self.named_after(name)
        self._give(OutlineRef(str(name), entry, frame), owners)

    def _add_segmentation(self, name: PurePosixPath) -> None:
        if is_own_result(self._folder.root / name):
            self._folder.skipped[str(name)] = "an automatic result of SonoSwitch's, and so not an outline"
            return
        owners = [image for uid in outlined_uids(self._folder.root / name) for image in self._by_uid[uid]]
        if not owners:
            self._folder.skipped[str(name)] = "a DICOM SEG whose images are not in the folder"
        for owner in owners:
            self._give(OutlineRef(str(name)), [owner])

    def _add_annotations(self, name: PurePosixPath) -> None:
        drawings = read_drawings(self._folder.root / name)
        if not drawings:
            self._folder.skipped[str(name)] = f"not an image, and not a {TOOLS} file"
        for entry, drawing in drawings.items():
            owners, frame = self.named_after(name) if drawing.is_own_file else ([], None)
            if drawing.is_untouched_draft:
                self._folder.skipped[str(name)] = "a draft that nobody has corrected or ticked as reviewed"
            elif len(owners) == 1:
                self._give(OutlineRef(str(name), entry, frame), owners)
            else:
                owners = self._exported(
                    name, entry, "" if drawing.is_own_file else drawing.subset or name.name
                )
                if drawing.shapes or drawing.is_own_file or self._keep_empty:
                    self._give(OutlineRef(str(name), entry), owners, named=entry)

    def _exported(self, name: PurePosixPath, entry: str, subset: str) -> list[str]:
        owners = self.index.of_entry(entry, name.parent)
        if split := split_named(subset) or split_of_folders(str(name)):
            owners = [image for image in owners if split_of_folders(image) == split] or owners
            self.subsets |= dict.fromkeys(owners, split)
        return owners

    def _give(self, outline: OutlineRef, owners: Sequence[str], *, named: str = "") -> None:
        folder, subject = self._folder, f"its outline of {named}" if named else "it"
        if not owners:
            (strays := self._strays[outline.file]).append(named)
            listed = f"{len(strays)} of its outlines fit no image, such as that of {strays[0]}"
            folder.skipped[outline.file] = listed if named else ORPHAN
        elif len(owners) > 1:
            remedy = "Name it like a.jpg_mask.png, or pair them in a manifest."
            folder.problems.append(
                FileError(outline.file, f"{subject} fits {' and '.join(owners[:5])}. {remedy}")
            )
        elif any(known.file == outline.file for known in folder.images[owners[0]]):
            cause = f"two of its images fit {owners[0]}. Lay the folder out as it was for the outlining."
            folder.problems.append(FileError(outline.file, cause))
        else:
            folder.images[owners[0]] += (outline,)

    @cached_property
    def _by_uid(self) -> dict[str, list[str]]:
        images = defaultdict(list)
        for name in self._folder.images:
            path = self._folder.root / name
            with suppress(FileError), reading(path):  # Decoding a damaged image will name it.
                if kind_of(path) is Kind.DICOM:
                    images[str(dicom.read_header(path).SOPInstanceUID)].append(name)
        return images
