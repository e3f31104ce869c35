"""A frame's outcome, and the flags for results that need a second look."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from skimage.morphology import convex_hull_image

from .familiarity import Familiarity

OUTCOMES = ("found", "none", "withheld")
FLAGS = {
    "unsure": "The model is unsure",
    "unfamiliar": "The image is unlike the training images",
    "edge": "A lesion touches the edge of the scan",
    "dropped": "A doubtful region was left out of some frames",
}
_MIN_IMAGES = 20
_UNSURE_SHARE, _LIMITS = 0.15, (0.7, 0.95)
_SIDE_PX, _BLACK_SHARE = 56, 0.006


class Verdict(NamedTuple):
    """What is reported of a frame."""

    mask: np.ndarray
    confidence: float
    outcome: str
    flags: list[str]


@dataclass(frozen=True, kw_only=True)
class Reviewer:
    """What a model stores to judge its own results: statistics over many images, and some limits.

    Attributes:
        min_confidence: Below this, a result is `unsure`.
        familiarity: Judges `unfamiliar`, unless there were too few training images to tell.
        limits: The presence below which a frame is `none`, and that above which it is `found`. A model of
            format 2 has none, and withholds nothing.
    """

    min_confidence: float = 0.9
    familiarity: Familiarity | None = None
    limits: Sequence[float] | None = None

    @classmethod
    def stored(cls, review: Mapping[str, Any]) -> Self:
        """Read the `review` of a model's metadata. Format 2 has the familiarity's fields at its top."""
        if "familiarity" not in review:
            own = {name: review[name] for name in ("mean", "spread", "max_distance")}
            review = {"min_confidence": review["min_confidence"], "familiarity": own if own["mean"] else None}
        return cls(
            **{**review, "familiarity": review["familiarity"] and Familiarity(**review["familiarity"])}
        )

    def judge(
        self,
        mask: np.ndarray,
        *,
        presence: float,
        confidence: float,
        features: np.ndarray,
        at_edge: Callable[[], bool],
    ) -> Verdict:
        """Give a frame its outcome and flags. The mask of a `none` is emptied."""
        is_marked = bool(mask.any())
        flags = self.flags(confidence=confidence, features=features, at_edge=is_marked and at_edge())
        outcome = self.outcome(presence=presence, flags=flags, is_marked=is_marked)
        if outcome == "none" and is_marked:  # The network draws its best guess on any tissue.
            return Verdict(np.zeros_like(mask), 1 - presence, outcome, [])
        return Verdict(mask, confidence, outcome, flags)

    def flags(self, *, confidence: float, features: np.ndarray, at_edge: bool) -> list[str]:
        """Return the names, among `FLAGS`, that apply to a frame."""
        is_unfamiliar = self.familiarity is not None and self.familiarity.is_unfamiliar(features)
        raised = {"unsure": confidence < self.min_confidence, "unfamiliar": is_unfamiliar, "edge": at_edge}
        return [name for name, is_raised in raised.items() if is_raised]

    def outcome(self, *, presence: float, flags: Sequence[str], is_marked: bool) -> str:
        """Say `found` or `none` where there are grounds to, and else `withheld`."""
        if self.limits is None:
            return "found" if is_marked else "none"
        if "unfamiliar" in flags:
            return "withheld"
        if presence < self.limits[0]:
            return "none"
        return "found" if is_marked and presence > self.limits[1] else "withheld"


def confidence_limit(confidences: Sequence[float]) -> float:
    """Return `min_confidence`, from the confidence on images whose outlines the model never learned."""
    if len(confidences) < _MIN_IMAGES:
        return Reviewer.min_confidence
    return float(np.quantile(confidences, _UNSURE_SHARE).clip(*_LIMITS))


def confidence_of(logits: torch.Tensor) -> torch.Tensor:
    """Return the Dice that each of (B, C, H, W) predictions would expect if its probabilities were true.

    Where nothing is marked, it is the lowest probability of background.
    """
    probabilities = logits.float().softmax(1).flatten(2)
    best = probabilities.amax(1)
    marked = best > probabilities[:, 0]
    dice = 2 * (best * marked).sum(1) / (marked.sum(1) + probabilities[:, 1:].sum((1, 2)))
    return torch.where(marked.any(1), dice, probabilities[:, 0].amin(1))


def touches_edge(image: torch.Tensor, logits: torch.Tensor) -> bool:
    """Say whether (C, H, W) logits mark anything at the rim of their image's scan: a rectangle, or a fan.

    The scan is the convex hull of what is neither black nor thin, so a dark lesion lies inside it.
    """
    brightness = F.adaptive_avg_pool2d(image[:1].float().cpu(), _SIDE_PX)[0].numpy()
    marked = F.adaptive_max_pool2d(logits[1:].amax(0, keepdim=True) - logits[0], _SIDE_PX)[0].numpy() > 0
    lit = ndimage.binary_opening(
        brightness > brightness.min() + _BLACK_SHARE * np.ptp(brightness), iterations=2
    )
    marked &= ~ndimage.binary_erosion(lit)  # What is left is often nothing, which spares the hull.
    return bool(
        lit.any() and marked.any() and (marked & ~ndimage.binary_erosion(convex_hull_image(lit))).any()
    )
