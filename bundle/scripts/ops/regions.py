"""The largest-region filter for pseudo-labels (Qu et al. 2026, Eq. 6)."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage

_JUMPS_PER_ROUND = 4


def keep_largest_regions(labels: torch.Tensor, num_classes: int) -> torch.Tensor:
    """Keep the largest 8-connected region of each class in each (B, H, W) image.

    The rest becomes background. Of equal regions, the first in reading order stays.
    """
    classes = torch.arange(1, num_classes, device=labels.device).view(-1, 1, 1)
    planes = labels[:, None] == classes
    largest = largest_by_scan if labels.is_cpu else largest_by_merging
    return (largest(planes.flatten(0, 1)).view_as(planes) * classes).sum(1)


def largest_by_scan(planes: torch.Tensor) -> torch.Tensor:
    """Return the largest region of each (N, H, W) boolean plane, on the CPU."""
    kept = np.zeros(planes.shape, dtype=bool)
    for index, plane in enumerate(planes.numpy()):
        regions, count = ndimage.label(plane, structure=np.ones((3, 3)))
        if count:
            kept[index] = regions == np.bincount(regions[plane]).argmax()
    return torch.from_numpy(kept)


def largest_by_merging(planes: torch.Tensor) -> torch.Tensor:
    """Do the same with a fixed number of tensor operations, so that a GPU never waits for the host.

    Each pixel points to a parent in its region. A round hooks every parent to the lowest parent beside
    its children, then shortens the chains, so the rounds needed grow with the logarithm of the area.
    """
    count, height, width = planes.shape
    area = height * width
    inside = planes.flatten(1)
    parent = torch.arange(area, device=planes.device).repeat(count, 1)
    for _ in range(area.bit_length() + 1):
        negated = torch.where(inside, -parent, -area).view(count, 1, height, width).float()
        lowest = -F.max_pool2d(negated, 3, stride=1, padding=1).flatten(1).long()
        parent = parent.scatter_reduce(1, parent, torch.where(inside, lowest, parent), "amin")
        for _ in range(_JUMPS_PER_ROUND):
            parent = parent.gather(1, parent)
    sizes = torch.zeros_like(parent).scatter_add_(1, parent, inside.long())
    return (inside & (parent == sizes.argmax(1, keepdim=True))).view_as(planes)
