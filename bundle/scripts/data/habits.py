"""What the outlines say about the masks to expect."""

import torch

from ..ops.regions import keep_largest_regions

_STRAY_SHARE = 0.05
_COMMON_SHARE = 0.1


def one_region_is_the_rule(labels: torch.Tensor) -> bool:
    """Say whether nine in ten (N, H, W) outlines have one region per class, specks aside."""
    classes = int(labels.max()) + 1
    areas = [
        (label.count_nonzero(), keep_largest_regions(label[None], classes).count_nonzero())
        for label in labels
    ]
    several = [bool(kept < (1 - _STRAY_SHARE) * whole) for whole, kept in areas if whole]
    return sum(several) < _COMMON_SHARE * len(several)


def has_empty_outline(labels: torch.Tensor) -> bool:
    """Say whether any outline marks its image as free of lesions."""
    return not labels.flatten(1).any(1).all()
