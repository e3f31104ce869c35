"""Giving each outline file to its images: by name, by the names inside it, or by DICOM UID."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import PurePosixPath

from ..errors import FileError, reading
from ..formats import dicom
from ..formats.kinds import Kind, kind_of
from ..formats.lists import as_posix, fold
from ..formats.outlines.annotations import read_drawings
from ..formats.outlines.region import OutlineRef
from ..formats.outlines.segmentation import is_own_result, outlined_uids
from .folder import Folder
from .naming import SLICER_SUFFIX, Key, Naming, place

_ORPHAN = "an outline that fits no image. Name it after its image, or list both in a manifest"
_FRAME = re.compile(r"frame(\d+)")


class Pairing:
    """Enters outlines into a folder whose images are known.

    Args:
        folder: Gains the outlines, and the strays and problems that are found.
        naming: The rules for names.
        keep_empty: Whether an image that an export lists without a shape is outlined as empty.
    """

    def __init__(self, folder: Folder, naming: Naming, *, keep_empty: bool) -> None:
        self._folder, self._naming, self._keep_empty = folder, naming, keep_empty
        self._by_key, self._by_tail, self._by_place = (defaultdict[Key, list[str]](list) for _ in range(3))
        self._strays = defaultdict[str, list[str]](list)
        for image in folder.images:
            self._by_place[place(PurePosixPath(image))].append(image)
            for key in naming.image_keys(PurePosixPath(image)):
                self._by_key[key].append(image)
                for start in range(len(key)):
                    self._by_tail[key[start:]].append(image)

    def add(self, name: PurePosixPath, kind: Kind) -> None:
        """Pair one file."""
        add = {Kind.SEGMENTATION: self._add_segmentation, Kind.ANNOTATIONS: self._add_annotations}
        try:
            add.get(kind, self._add_mask)(name)
        except FileError as error:
            self._folder.problems.append(FileError(str(name), error.cause))

    def _by_name(self, name: PurePosixPath) -> tuple[list[str], int | None]:
        """Return the images that a file is named after, and the frame if it names one."""
        key = self._naming.mask_key(name)
        index = self._by_tail if self._naming.is_in_labels_dir(name) else self._by_key
        owners, frame = self._by_key.get(key) or index.get(key, []), _FRAME.fullmatch(key[-1])
        return (index.get(key[:-1], []), int(frame[1])) if frame and not owners else (owners, None)

    def _add_mask(self, name: PurePosixPath) -> None:
        owners, frame = self._by_name(name)
        # 3D Slicer calls its file `Segmentation`, whatever the image's name.
        if not owners and fold(name.name) == f"segmentation{SLICER_SUFFIX}":
            owners = self._by_place.get(self._naming.mask_key(name)[:-1], [])
        self._give(OutlineRef(str(name), frame=frame), owners)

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
            self._folder.skipped[str(name)] = "not an image, and not a labelme, COCO or CVAT file"
        for entry, drawing in drawings.items():
            owners, frame = self._by_name(name) if drawing.is_own_file else ([], None)
            if drawing.is_untouched_draft:
                self._folder.skipped[str(name)] = "a draft that nobody has corrected or ticked as reviewed"
            elif len(owners) == 1:
                self._give(OutlineRef(str(name), entry, frame), owners)
            elif drawing.shapes or drawing.is_own_file or self._keep_empty:
                self._give(OutlineRef(str(name), entry), self._named(entry, name))

    def _named(self, entry: str, beside: PurePosixPath) -> list[str]:
        """Find an image by the path that it had for the outlining tool, which may be longer or shorter."""
        written = PurePosixPath(as_posix(entry))
        joined = PurePosixPath(posixpath.normpath(beside.parent / written))
        near, key = ((*place(path), fold(path.name)) for path in (joined, written))
        longer = (self._by_key[key[start:]] for start in range(len(key)) if key[start:] in self._by_key)
        return self._by_key.get(near) or self._by_key.get(key) or self._by_tail.get(key) or next(longer, [])

    def _give(self, outline: OutlineRef, owners: Sequence[str]) -> None:
        folder, subject = self._folder, f"its outline of {outline.entry}" if outline.entry else "it"
        if not owners:
            (strays := self._strays[outline.file]).append(outline.entry)
            listed = f"{len(strays)} of its outlines fit no image, such as that of {strays[0]}"
            folder.skipped[outline.file] = listed if outline.entry else _ORPHAN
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
