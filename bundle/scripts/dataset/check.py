"""How to read a dataset, and the check that `check` reports and `training` starts with."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ..errors import UserError
from .cases import OutlineRules, Split, fingerprint_masks
from .discovery import open_folder
from .folder import Folder
from .inspection import Inspection
from .legend import parse_classes
from .phantoms import Phantoms
from .split import draw_splits, hide_outlines, listed_leaks, listed_lookalikes

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class DatasetOptions:
    """The options of the same names, and what earlier work adds to them.

    Attributes:
        phantoms: The images when there is no `dataset_dir`.
        history: The splits of earlier runs on this folder, from `remember_splits`.
        model_roles: The role of each image, by fingerprint, for the model that training starts from.
        model_legend: The class number of each label that a model knows, unless `classes` is given.
    """

    dataset_dir: Path | None = None
    phantoms: Phantoms | None = None
    cache_dir: Path | None = None
    labels_dir: Path | None = None
    mask_suffix: str = "_mask"
    manifest: Path | None = None
    patient_pattern: str | None = None
    classes: str | None = None
    empty_frames: str = "unlabeled"
    contours: str | None = None
    seed: int = 0
    holdout: float = 0.2
    labeled_ratio: float | None = None
    history: Mapping[str, str] = field(default_factory=dict)
    model_roles: Mapping[str, str] = field(default_factory=dict)
    model_legend: Mapping[str, int] = field(default_factory=dict)

    @cached_property
    def folder(self) -> Folder:
        """The files, of which no pixel is decoded yet."""
        return open_folder(
            self.dataset_dir,
            phantoms=self.phantoms,
            labels_dir=self.labels_dir,
            mask_suffix=self.mask_suffix,
            manifest=self.manifest,
            empty_frames=self.empty_frames,
        )

    @property
    def rules(self) -> OutlineRules:
        """How to read the outlines."""
        legend = parse_classes(self.classes, self.model_legend)
        return OutlineRules(legend=legend, empty_frames=self.empty_frames, contours=self.contours)

    def inspect(self) -> Inspection:
        """Decode the images."""
        return Inspection(folder=self.folder, patient_pattern=self.patient_pattern, cache_dir=self.cache_dir)


@dataclass(frozen=True)
class Checked:
    """All that was found in a folder, and the split of what can be used."""

    inspection: Inspection
    split: Split


def check_folder(options: DatasetOptions) -> Checked:
    """Split a folder's images, then read the outlines that the split may use, and no others."""
    rules, inspection, history = options.rules, options.inspect(), options.history
    folder, cases = inspection.folder, inspection.cases
    known = {image: role.replace("hidden", "train") for image, role in options.model_roles.items()}
    if folder.has_splits:
        for leak in listed_leaks(cases, known):
            inspection.refuse(leak)
        inspection.skipped |= listed_lookalikes(cases)
    else:
        if history:
            logger.info("The earlier runs on this folder decide the split of each patient that they knew.")
        trained = {key: split for key, split in history.items() if split == "train"}
        earlier = {**history, **known, **trained}
        cases = draw_splits(cases, seed=options.seed, holdout=options.holdout, earlier=earlier)
    if options.labeled_ratio is not None:
        cases = hide_outlines(cases, options.labeled_ratio, folder)
    cases = [case for case in cases if case.name not in inspection.skipped]
    rules = inspection.read_outlines(cases, rules)
    return Checked(
        inspection, Split(root=folder.root, cases=fingerprint_masks(folder.root, cases), rules=rules)
    )


def trainable_split(options: DatasetOptions) -> Split:
    """Return the split, or raise `UserError` with all that stands in the way of training."""
    checked = check_folder(options)
    checked.inspection.announce()
    if not checked.split.with_role("train"):
        raise UserError(
            f"No training image in {checked.split.root} has an outline. Put the mask of a.png beside it as "
            "a_mask.png, or in labels/a.png. If the folder has lists, train.txt must name outlined images."
        )
    return checked.split
