"""How to read a dataset, and the check that `check` reports and `training` starts with."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ..errors import UserError
from .cases import OutlineRules, Split, fingerprint_masks
from .discovery import drop_model_masks, open_folder
from .earlier import EarlierRun
from .folder import Folder
from .inspection import Inspection
from .legend import starting_legend
from .phantoms import Phantoms
from .split import draw_splits, hide_outlines, listed_leaks, listed_lookalikes, remember_splits

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class DatasetOptions:
    """The options of the same names, and what earlier work adds to them.

    Attributes:
        phantoms: The images when there is no `dataset_dir`.
        history: Earlier runs, the newest last. Those on the same images pass on their split.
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
    history: Sequence[EarlierRun] = ()
    model_roles: Mapping[str, str] = field(default_factory=dict)
    model_legend: Mapping[str, int] = field(default_factory=dict)

    @cached_property
    def folder(self) -> Folder:
        """The files, of which no image is decoded yet. Only a person's outlines are among them."""
        folder = open_folder(
            self.dataset_dir,
            phantoms=self.phantoms,
            labels_dir=self.labels_dir,
            mask_suffix=self.mask_suffix,
            manifest=self.manifest,
            empty_frames=self.empty_frames,
        )
        drop_model_masks(folder, empty_frames=self.empty_frames)
        return folder

    @property
    def rules(self) -> OutlineRules:
        """How to read the outlines."""
        legend = starting_legend(self.classes, self.model_legend, self.folder.label_names)
        return OutlineRules(legend=legend, empty_frames=self.empty_frames, contours=self.contours)

    def inspect(self) -> Inspection:
        """Decode the images."""
        return Inspection(
            folder=self.folder,
            patient_pattern=self.patient_pattern,
            cache_dir=self.cache_dir,
            history=self.history,
        )


@dataclass(frozen=True)
class Checked:
    """All that was found in a folder, and the split of what can be used."""

    inspection: Inspection
    split: Split

    @property
    def why_untrainable(self) -> str:
        """If no training image has an outline, that and the remedy."""
        if self.split.with_role("train"):
            return ""
        given = self.inspection.folder.given_splits
        if held_out := [case.name for case in self.split.cases if case.masks and case.name in given]:
            remedy = f"The lists or folders hold out those that have one, such as {held_out[0]}."
        else:
            remedy = self.inspection.pairing_advice
        return f"No training image in {self.split.root} has an outline. {remedy}"


def check_folder(options: DatasetOptions) -> Checked:
    """Split a folder's images, then read the outlines that the split may use, and no others."""
    rules, inspection = options.rules, options.inspect()
    folder, cases = inspection.folder, inspection.cases
    known = {image: role.replace("hidden", "train") for image, role in options.model_roles.items()}
    given = folder.given_splits
    for leak in listed_leaks([case for case in cases if case.name in given], known):
        inspection.refuse(leak)
    if folder.has_splits:
        inspection.skipped |= listed_lookalikes(cases)
    else:
        history = _earlier_splits(inspection.earlier)
        trained = {key: split for key, split in history.items() if split == "train"}
        earlier = {**history, **known, **trained}
        cases = draw_splits(cases, seed=options.seed, holdout=options.holdout, earlier=earlier)
    cases = [inspection.for_training(case) if case.split == "train" else case for case in cases]
    if options.labeled_ratio is not None:
        cases = hide_outlines(cases, options.labeled_ratio, folder)
    cases = [case for case in cases if case.name not in inspection.skipped]
    rules = inspection.read_outlines(cases, rules)
    cases = [replace(case, masks=()) if inspection.is_ignored(case) else case for case in cases]
    drawn = frozenset(case.name for case in cases if case.name not in given)
    split = Split(root=folder.root, cases=fingerprint_masks(folder.root, cases), rules=rules, drawn=drawn)
    return Checked(inspection, split)


def trainable_split(options: DatasetOptions) -> Split:
    """Return the split, or raise `UserError` with all that stands in the way of training."""
    checked = check_folder(options)
    checked.inspection.announce()
    if checked.why_untrainable:
        raise UserError(checked.why_untrainable)
    return checked.split


def _earlier_splits(runs: Sequence[EarlierRun]) -> dict[str, str]:
    if runs:
        logger.info("The earlier runs on these images decide the split of each patient that they knew.")
    in_place = (case for run in runs if run.has_same_paths for case in run.cases)
    return remember_splits((case for run in runs for case in run.cases), in_place=in_place)
