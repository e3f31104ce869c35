"""Dividing a folder's images into training, validation and test cases."""

import logging
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice
from pathlib import Path

from .. import randomness
from ..errors import UserError, bullets
from ..files import digest
from .folder import Folder, is_clutter
from .listed import listed_sides

logger = logging.getLogger(__name__)

ROLES = ("train", "hidden", "val", "test")
_HELD_OUT_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class Case:
    """One image and its part in a run.

    Attributes:
        name: Its path inside the dataset folder.
        masks: The masks that the run may open; none for an unlabelled image.
        side: `train`, `val` or `test`.
        fingerprint: A digest of the image file. Copies of one file form a group, which stays on one side.
        masks_fingerprint: A digest of the masks.
    """

    name: str
    masks: tuple[str, ...]
    side: str = "train"
    fingerprint: str
    masks_fingerprint: str = ""

    @property
    def role(self) -> str:
        """Its side, or `hidden` for a training image whose outline, if it has one, the run never sees."""
        return "hidden" if self.side == "train" and not self.masks else self.side


@dataclass(frozen=True, kw_only=True)
class Split:
    """The cases of a run."""

    root: Path
    cases: tuple[Case, ...]

    def with_role(self, role: str) -> list[Case]:
        """Return the `train`, `hidden`, `val` or `test` cases, in order."""
        return [case for case in self.cases if case.role == role]


def split_folder(
    folder: Folder, *, seed: int, labeled_ratio: float | None = None, earlier: Mapping[str, str] | None = None
) -> Split:
    """Split by the folder's lists or, without any, hold out two seeded tenths of the outlined images.

    `earlier` gives, by fingerprint, the roles that images had for the model that this run starts from.
    An image that it trained on is never held out, and without lists each image keeps its side.
    """
    earlier_sides = {image: role.replace("hidden", "train") for image, role in (earlier or {}).items()}
    sides = listed_sides(folder)
    cases = gather_cases(folder, sides)
    if sides is None:
        cases = _draw_sides(cases, seed, earlier_sides)
    else:
        _refuse_shared_copies(cases)
        _refuse_known_images(cases, earlier_sides)
    if labeled_ratio is not None:
        cases = _hide_outlines(cases, labeled_ratio)
    split = Split(root=folder.root, cases=tuple(fingerprint_masks(folder.root, case) for case in cases))
    if not split.with_role("train"):
        raise UserError(
            f"No training image in {folder.root} has an outline. Put the mask of a.png beside it as "
            "a_mask.png, or in labels/a.png. If the folder has lists, train.txt must name outlined images."
        )
    return split


def gather_cases(folder: Folder, sides: dict[str, str] | None) -> list[Case]:
    """Return the listed images, or all, after reporting masks and images that go unused."""
    if folder.ambiguous:
        clashes = (f"{mask} fits {' and '.join(images)}" for mask, images in folder.ambiguous.items())
        raise UserError(f"Each mask must fit one image. Name it like a.jpg_mask.png:{bullets(clashes)}")
    if folder.orphans:
        logger.warning("These masks fit no image, and are not used:%s", bullets(folder.orphans))
    if skipped := [f"{name}: {why}" for name, why in folder.skipped.items() if not is_clutter(name)]:
        logger.warning("These are not used:%s", bullets(skipped, limit=10))
    if sides is None:
        sides = dict.fromkeys(folder.images, "train")
    elif len(sides) < len(folder.images):
        logger.info("%d images are in no list, and are not used.", len(folder.images) - len(sides))
    return [
        Case(name=name, masks=folder.images[name], side=side, fingerprint=digest(folder.root / name))
        for name, side in sides.items()
    ]


def fingerprint_masks(root: Path, case: Case) -> Case:
    """Return the case with the digest of its masks as they are now."""
    return replace(case, masks_fingerprint=digest(*(root / mask for mask in case.masks)))


def _groups(cases: list[Case]) -> list[list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        groups[case.fingerprint].append(case)
    return list(groups.values())


def _draw_sides(cases: list[Case], seed: int, earlier: Mapping[str, str]) -> list[Case]:
    """Assign sides by group, and put outlined groups first, in seeded order."""
    outlined: list[list[Case]] = []
    others: list[list[Case]] = []
    for group in _groups(cases):
        (outlined if any(case.masks for case in group) else others).append(group)
    outlined = [outlined[index] for index in randomness.stream(seed, "split").permutation(len(outlined))]
    sides, images = dict(earlier), [group[0].fingerprint for group in outlined]
    free = (image for image in images if image not in earlier)
    for side in ("test", "val"):
        lacking = round(_HELD_OUT_SHARE * len(images)) - sum(earlier.get(image) == side for image in images)
        sides |= dict.fromkeys(islice(free, max(0, lacking)), side)
    return [
        replace(case, side=sides.get(case.fingerprint, "train"))
        for group in outlined + others
        for case in group
    ]


def _refuse_known_images(cases: list[Case], earlier: Mapping[str, str]) -> None:
    known = [case.name for case in cases if case.side != "train" and earlier.get(case.fingerprint) == "train"]
    if known:
        raise UserError(
            f"--init_model trained on these held-out images. Move them to train.txt:{bullets(known)}"
        )


def _refuse_shared_copies(cases: list[Case]) -> None:
    leaks = [
        group for group in _groups(cases) if group[0].fingerprint and len({case.side for case in group}) > 1
    ]
    if leaks:
        lines = (" = ".join(f"{case.name} ({case.side}.txt)" for case in group) for group in leaks)
        raise UserError(f"Copies of one image are on different lists. Keep them on one:{bullets(lines)}")


def _hide_outlines(cases: list[Case], ratio: float) -> list[Case]:
    training = [case for case in cases if case.side == "train"]
    kept = math.floor(Fraction(str(ratio)) * len(training))  # As a float, 0.29 * 100 is under 29.
    if not kept:
        raise UserError(
            f"--labeled_ratio {ratio} of {len(training)} training images keeps no outline. Raise it."
        )
    hidden = {case.name for case in training[kept:]}
    return [replace(case, masks=()) if case.name in hidden else case for case in cases]
