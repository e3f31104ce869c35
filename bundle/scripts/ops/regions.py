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
    pixel = torch.arange(area, device=planes.device)
    parent, ceiling = pixel.repeat(count, 1), torch.where(inside, 0, -torch.inf)
    for _ in range(area.bit_length() + 1):
        negated = (ceiling - parent).view(count, 1, height, width)
        _, neighbour = F.max_pool2d(negated, 3, stride=1, padding=1, return_indices=True)
        lowest = parent.gather(1, neighbour.flatten(1))
        # A pixel with nothing to add writes to itself, or thousands would queue at one parent.
        parent.scatter_reduce_(1, torch.where(inside & (lowest < parent), parent, pixel), lowest, "amin")
        for _ in range(_JUMPS_PER_ROUND):
            parent = parent.gather(1, parent)
    sizes = torch.zeros_like(parent).scatter_add_(1, torch.where(inside, parent, pixel), inside.long())
    return (inside & (parent == sizes.argmax(1, keepdim=True))).view_as(planes)
