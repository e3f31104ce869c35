"""What a model says of one frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..formats.masks import PackedMask
from ..formats.measurements import Lesion, find_lesions
from ..formats.scan import Scan

Link = tuple[int, float, float]
"""An earlier frame that shows the same tissue, and how many pixels that has since moved down and across."""


@dataclass(frozen=True, kw_only=True)
class FrameResult:
    """The result on one frame.

    Attributes:
        index: The frame, from 0.
        confidence: The Dice that the model expects, from 0 to 1. A mask that a person corrected has none.
        presence: How likely a lesion looks, from 0 to 1.
        outcome: The model's: `found`, `none` or `withheld`.
        flags: The reasons for a second look, among `FLAGS`.
        links: The frame before, unless there is a cut, and any that the probe has come back to. If they are
            not known, the frame before is taken to lie in the same place.
    """

    scan: Scan
    index: int
    packed: PackedMask
    confidence: float | None = None
    presence: float | None = None
    outcome: str = ""
    flags: Sequence[str] = ()
    links: Sequence[Link] | None = None

    @property
    def mask(self) -> np.ndarray:
        """(H, W) uint8 class numbers, on the scan's own grid."""
        return self.packed.unpack()

    @property
    def is_corrected(self) -> bool:
        """Whether a person drew the mask."""
        return self.confidence is None

    @cached_property
    def lesions(self) -> list[Lesion]:
        """Each connected region of each class with its measurements, the largest first."""
        return find_lesions(self.mask, self.scan.spacing_mm, aspect=self.scan.calibration.aspect)
