"""The cases of a run, and reading the outline of one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..errors import FileError
from ..files import digest
from ..formats.masks import is_model_guided
from ..formats.outlines.reader import read_regions
from ..formats.outlines.region import UNKNOWN, OutlineRef, Region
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
        sketches: What tells its frames again after a lossy export.
        masks_fingerprint: A digest of the outline files.
        group: Names the images that must share its split.
        identities: What names its patient, if anything does.
    """

    name: str
    masks: tuple[OutlineRef, ...]
    split: str = "train"
    fingerprint: str
    pixels_fingerprint: str = field(default="", compare=False)
    sketches: tuple[str, ...] = field(default=(), compare=False)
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

    def regions(self, root: Path, case: Case, scan: Scan) -> dict[str, list[Region]]:
        """Read each of a case's outline files, or raise `FileError`."""
        return {
            own.file: read_regions(root, own, scan, contours=self.contours, legend=self.legend)
            for own in case.masks
        }

    def read(self, root: Path, case: Case, scan: Scan) -> dict[int, np.ndarray]:
        """Return the (H, W) int8 class numbers of each labelled frame, in order, or raise `FileError`.

        Ignored pixels are `UNKNOWN`, and a frame that has no others is not labelled.
        """
        frames, blank = {}, np.zeros(scan.shape, dtype=np.int8)
        for frame, regions in self.layers(self.regions(root, case, scan), case, scan).items():
            frames[frame] = blank.copy() if regions else blank
            for region in regions:
                if (number := class_of(region.label, self.legend)) is None:
                    cause = "its outline has gained a label. Give another --output_dir."
                    raise FileError(root / case.name, cause)
                frames[frame][region.mask] = number
        return {frame: numbers for frame, numbers in frames.items() if numbers.max() != UNKNOWN}

    def layers(self, by_file: Mapping[str, list[Region]], case: Case, scan: Scan) -> dict[int, list[Region]]:
        """Return what shows of each label on each labelled frame, in order, without the background.

        An outline with nothing in it, and for no frame in particular, labels every frame.
        """
        drawn: dict[int, list[Region]] = {own.frame: [] for own in case.masks if own.frame is not None}
        for region in (region for regions in by_file.values() for region in regions):
            drawn.setdefault(region.frame, []).append(region)
        is_whole = bool(case.masks) and (self.empty_frames == "background" or not drawn)
        frames = range(scan.count) if is_whole else sorted(drawn)
        return {frame: self._stacked(drawn.get(frame, ())) for frame in frames}

    def _stacked(self, regions: Sequence[Region]) -> list[Region]:
        """Segments and separate files have no order, so the ignored lie on top, and then the smaller."""
        numbers = {region.label: class_of(region.label, self.legend) for region in regions}
        regions = [region for region in regions if numbers[region.label] != 0]
        if len(regions) < 2:
            return regions
        taken, shown = np.zeros_like(regions[0].mask), dict[str, np.ndarray]()
        for _, label, mask in sorted(regions, key=lambda r: (numbers[r.label] != UNKNOWN, r.mask.sum())):
            shown[label] = shown.get(label, False) | (mask & ~taken)
            taken |= mask
        return [Region(regions[0].frame, label, mask) for label, mask in shown.items()]


@dataclass(frozen=True, kw_only=True)
class Split:
    """The cases of a run. `drawn` names those whose split the user left to SonoSwitch."""

    root: Path
    cases: tuple[Case, ...]
    rules: OutlineRules
    drawn: frozenset[str] = frozenset()

    def with_role(self, role: str) -> list[Case]:
        """Return the `train`, `hidden`, `val` or `test` cases, in order."""
        return [case for case in self.cases if case.role == role]


def scorable(root: Path, outlines: Sequence[OutlineRef]) -> tuple[OutlineRef, ...]:
    """Leave out the outlines that began as a model's masks. A score on those would flatter that model."""
    return tuple(own for own in outlines if not is_model_guided(root / own.file))


def fingerprint_masks(root: Path, cases: list[Case]) -> tuple[Case, ...]:
    """Return the cases with the digests of their outline files as they are now."""
    files = [tuple(root / outline.file for outline in case.masks) for case in cases]
    digests = {paths: digest(*paths) for paths in set(files)}  # One export may serve thousands of cases.
    return tuple(
        replace(case, masks_fingerprint=digests[paths]) for case, paths in zip(cases, files, strict=True)
    )
