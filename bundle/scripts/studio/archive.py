"""The scans of the dataset folder, and what is outlined on each."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath

import numpy as np

from ..dataset.cases import Case, OutlineRules
from ..dataset.check import DatasetOptions
from ..dataset.discovery import labels_name
from ..dataset.image_index import ImageIndex
from ..dataset.legend import class_of, fit_legend
from ..dataset.naming import Naming, frame_path
from ..errors import FileError, UserError
from ..formats.kinds import open_scan
from ..formats.outlines.region import OutlineRef
from ..formats.scan import Scan
from ..results.records import stamp_of
from .classes import Classes

_OPEN_SCANS = 8


@dataclass(kw_only=True)
class Entry:
    """One scan.

    Attributes:
        name: Its path in the dataset folder.
        outlines: Its outline files.
        has_lesion: For each frame that is outlined, whether anything is marked on it.
    """

    name: str
    outlines: tuple[OutlineRef, ...] = ()
    has_lesion: dict[int, bool] = field(default_factory=dict)

    @cached_property
    def key(self) -> str:
        """What a page calls it, so that no request holds a path."""
        return hashlib.sha256(os.fsencode(self.name)).hexdigest()[:16]

    @property
    def state(self) -> str:
        """`todo`, `outlined` or `normal`."""
        return "outlined" if any(self.has_lesion.values()) else "normal" if self.has_lesion else "todo"


class Archive:
    """Finds the scans that training would use, and reads their outlines. Only outlined scans are decoded.

    Attributes:
        labels: The folder for new outlines, by its path from `root`.
        entries: The scans, by key.
    """

    def __init__(self, options: DatasetOptions) -> None:
        self.options, self.folder, self.root = options, options.folder, options.folder.root
        given = options.labels_dir and labels_name(self.root, options.labels_dir, "labels_dir")
        self.labels = given or PurePosixPath("labels")
        self._naming = Naming(mask_suffix=options.mask_suffix, labels_dir=given or None)
        self._open = lru_cache(_OPEN_SCANS)(lambda name, _stamp: open_scan(self.root / name))
        names = self.folder.images if self.folder.listed is None else self.folder.listed
        entries = (Entry(name=name, outlines=self.folder.images[name]) for name in names)
        self.entries = {entry.key: entry for entry in entries}
        self._index  # noqa: B018  Showing any scan needs it.
        self._survey_outlines()

    def entry(self, key: str) -> Entry:
        """Return the scan that a page asks for, or raise `UserError`."""
        if key not in self.entries:
            raise UserError("That scan is not in this folder.")
        return self.entries[key]

    def open(self, entry: Entry) -> Scan:
        """Open a scan as its file is now, or raise `FileError`."""
        return self._open(entry.name, tuple(stamp_of(self.root / entry.name)))

    def add(self, name: str) -> Entry:
        """Enter a scan that has been copied into the folder."""
        entry = Entry(name=name)
        if name not in self.folder.images:
            self.folder.images[name] = ()
            self.entries = self.entries | {entry.key: entry}
            vars(self).pop("_index", None)
        return self.entries[entry.key]

    def read(self, entry: Entry, outlines: Sequence[OutlineRef], frame: int) -> np.ndarray | None:
        """Return the class numbers that some outline files give a frame, if they label it."""
        rules = replace(self._rules, legend=self.classes.legend)
        return rules.read(self.root, _case(entry, outlines), self.open(entry)).get(frame)

    def new_outline(self, entry: Entry, frame: int) -> OutlineRef:
        """Return where a frame's outline goes, if it has none."""
        count = self.open(entry).count
        file = self.labels / f"{frame_path(entry.name, frame, count)}{self.options.mask_suffix}"
        return OutlineRef(f"{str(file).removesuffix('.png')}.png", frame=frame)

    def why_unpaired(self, entry: Entry, outline: OutlineRef) -> str:
        """Say why training would not take a new file for this scan's outline, if it would not."""
        if self.folder.has_listed_masks:
            return (
                "The manifest says which mask each scan has. Delete its column `mask`, or outline elsewhere."
            )
        owners, _ = self._index.of_mask(PurePosixPath(outline.file), self._naming)
        if others := [name for name in owners if name != entry.name]:
            return f"Its outline would also fit {others[0]}. Rename one of the two."
        return "" if owners else "No name for its outline would pair with it. Rename it."

    @cached_property
    def _rules(self) -> OutlineRules:
        """A line that was never filled is shown as it is, so that it can be mended here."""
        return replace(self.options.rules, empty_frames="unlabeled", contours=self.options.contours or "keep")

    @cached_property
    def _index(self) -> ImageIndex:
        return ImageIndex(self.folder.images)

    def _survey_outlines(self) -> None:
        rules, files, shown = self._rules, defaultdict(set), {}
        for key, entry in self.entries.items():
            with suppress(FileError):  # Showing the scan will give the cause.
                if entry.outlines:
                    case, scan = _case(entry, entry.outlines), self.open(entry)
                    by_file = rules.regions(self.root, case, scan)
                    for file, regions in by_file.items():
                        for region in regions:
                            files[region.label].add(file)
                    layers = rules.layers(by_file, case, scan)
                    shown[key] = {frame: [region.label for region in own] for frame, own in layers.items()}
        legend = fit_legend(files, rules.legend)
        for key, frames in shown.items():
            self.entries[key].has_lesion = {
                frame: any((class_of(label, legend) or 0) > 0 for label in labels)
                for frame, labels in frames.items()
            }
        self.classes = Classes(
            Path(self.root, self.labels),
            legend,
            fixed=list(legend) if self.options.classes else list(files),
            declared=self.folder.label_names,
        )


def _case(entry: Entry, outlines: Sequence[OutlineRef]) -> Case:
    return Case(name=entry.name, masks=tuple(outlines), fingerprint="", group="")
