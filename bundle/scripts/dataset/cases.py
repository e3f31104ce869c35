"""The cases of a run, and reading the outline of one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..errors import FileError
from ..files import digest
from ..formats.outlines.reader import read_regions
from ..formats.outlines.region import OutlineRef, Region
from ..formats.scan import Scan
from .legend import class_of

ROLES = ("train", "hidden", "val", "test")


@dataclass(frozen=True, kw_only=True)
class Case:
    """One image file and its part in a run.

    Attributes:
        name: Its path inside the dataset folder.
        masks: The outlines that the run may open; none for an unlabelled image.
        split: `train`, `val` or `test`.
        fingerprint: A digest of the image file.
        pixels_fingerprint: A digest of its frames, which a lossless export keeps.
        masks_fingerprint: A digest of the outline files.
        group: Names the images that must share its split.
        identities: What names its patient, if anything does.
    """

    name: str
    masks: tuple[OutlineRef, ...]
    split: str = "train"
    fingerprint: str
    pixels_fingerprint: str = field(default="", compare=False)
    masks_fingerprint: str = ""
    group: str
    identities: tuple[str, ...] = ()

    @property
    def digests(self) -> list[str]:
        """What tells the image again under any name."""
        return [self.fingerprint, *filter(None, [self.pixels_fingerprint])]

    @property
    def role(self) -> str:
        """Its split, or `hidden` for a training image whose outline, if it has one, the run never sees."""
        return "hidden" if self.split == "train" and not self.masks else self.split


@dataclass(frozen=True, kw_only=True)
class OutlineRules:
    """How outlines become class numbers.

    Attributes:
        legend: The class number of each label.
        empty_frames: `unlabeled` or `background`: what the blank frames of an outlined cine or sweep are.
        contours: `fill` or `keep`: what becomes of an unfilled line. Without it, such a mask is refused.
    """

    legend: dict[str, int] = field(default_factory=dict)
    empty_frames: str = "unlabeled"
    contours: str | None = None

    def regions(self, root: Path, case: Case, scan: Scan) -> list[Region]:
        """Read all of a case's outline files, or raise `FileError`."""
        return [
            region for item in case.masks for region in read_regions(root, item, scan, contours=self.contours)
        ]

    def read(self, root: Path, case: Case, scan: Scan) -> dict[int, np.ndarray]:
        """Return the (H, W) uint8 class numbers of each labelled frame, in order, or raise `FileError`."""
        regions = self.regions(root, case, scan)
        numbers = {region.label: class_of(region.label, self.legend) for region in regions}
        if None in numbers.values():
            raise FileError(root / case.name, "its outline has gained a label. Give another --output_dir.")
        return self.compose(regions, numbers, case, scan)

    def compose(
        self, regions: list[Region], numbers: Mapping[str, int | None], case: Case, scan: Scan
    ) -> dict[int, np.ndarray]:
        """Paint regions with their labels' numbers. Where they overlap, the higher number wins.

        An outline with nothing in it, and for no frame in particular, labels every frame.
        """
        blank = np.zeros(scan.shape, dtype=np.uint8)
        drawn = {outline.frame: blank for outline in case.masks if outline.frame is not None}
        for frame, label, mask in regions:
            drawn[frame] = np.maximum(drawn.get(frame, blank), mask * np.uint8(numbers[label] or 0))
        is_whole = bool(case.masks) and (self.empty_frames == "background" or not drawn)
        return {
            frame: drawn.get(frame, blank) for frame in (range(scan.count) if is_whole else sorted(drawn))
        }


@dataclass(frozen=True, kw_only=True)
class Split:
    """The cases of a run."""

    root: Path
    cases: tuple[Case, ...]
    rules: OutlineRules

    def with_role(self, role: str) -> list[Case]:
        """Return the `train`, `hidden`, `val` or `test` cases, in order."""
        return [case for case in self.cases if case.role == role]


def fingerprint_masks(root: Path, cases: list[Case]) -> tuple[Case, ...]:
    """Return the cases with the digests of their outline files as they are now."""
    files = [tuple(root / outline.file for outline in case.masks) for case in cases]
    digests = {paths: digest(*paths) for paths in set(files)}  # One export may serve thousands of cases.
    return tuple(
        replace(case, masks_fingerprint=digests[paths]) for case, paths in zip(cases, files, strict=True)
    )
