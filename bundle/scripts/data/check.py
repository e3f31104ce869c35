"""The check that `check` reports and that `training` starts with."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

from ..errors import UserError
from .cases import OutlineRules, Split, fingerprint_masks
from .inspection import Inspection
from .split import draw_sides, hide_outlines, listed_leaks, listed_lookalikes

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checked:
    """All that was found in a folder, and the split of what can be used."""

    inspection: Inspection
    split: Split


def check_folder(
    *,
    inspection: Inspection,
    rules: OutlineRules,
    seed: int,
    holdout: float,
    labeled_ratio: float | None = None,
    history: Mapping[str, str] | None = None,
    model_roles: Mapping[str, str] | None = None,
) -> Checked:
    """Split the inspected images, then read the outlines that the split may use, and no others.

    Args:
        inspection: Gains the problems that are found here.
        rules: How to read outlines.
        seed: Draws the sides, unless lists fix them.
        holdout: The share of the outlined groups for validation and test together.
        labeled_ratio: The share of the training images whose outlines are kept.
        history: The sides of earlier runs on this folder, from `remember_sides`.
        model_roles: The role of each image, by fingerprint, for the model that training starts from.
    """
    folder, cases = inspection.folder, inspection.cases
    known = {image: role.replace("hidden", "train") for image, role in (model_roles or {}).items()}
    if folder.has_sides:
        for leak in listed_leaks(cases, known):
            inspection.refuse(leak)
        inspection.skipped |= listed_lookalikes(cases)
    else:
        if history:
            logger.info("The earlier runs on this folder decide the side of each patient that they knew.")
        trained = {key: side for key, side in (history or {}).items() if side == "train"}
        cases = draw_sides(cases, seed=seed, holdout=holdout, earlier={**(history or {}), **known, **trained})
    if labeled_ratio is not None:
        cases = hide_outlines(cases, labeled_ratio, folder)
    cases = [case for case in cases if case.name not in inspection.skipped]
    rules = inspection.read_outlines(cases, rules)
    return Checked(
        inspection, Split(root=folder.root, cases=fingerprint_masks(folder.root, cases), rules=rules)
    )


def trainable_split(checked: Checked) -> Split:
    """Return the split, or raise `UserError` with all that stands in the way of training."""
    checked.inspection.announce()
    if not checked.split.with_role("train"):
        raise UserError(
            f"No training image in {checked.split.root} has an outline. Put the mask of a.png beside it as "
            "a_mask.png, or in labels/a.png. If the folder has lists, train.txt must name outlined images."
        )
    return checked.split
