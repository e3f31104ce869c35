"""Random changes to images and to (B, C, H, W) feature maps."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F


def noisy(images: torch.Tensor) -> torch.Tensor:
    """Add the mean teacher's input noise: a standard deviation of 0.1, clipped to 0.2."""
    return images + (0.1 * torch.randn_like(images)).clamp(-0.2, 0.2)


def scale_at_random(maps: torch.Tensor) -> torch.Tensor:
    """Multiply each element by 0.7 to 1.3, alike in all images."""
    return maps * torch.empty_like(maps[:1]).uniform_(0.7, 1.3)


def drop_at_random(maps: torch.Tensor) -> torch.Tensor:
    """Drop 30% of the elements."""
    return F.dropout(maps, 0.3)


def drop_the_most_active(maps: torch.Tensor) -> torch.Tensor:
    """Zero the positions whose mean reaches 70% to 90% of their image's highest."""
    activity = maps.mean(1, keepdim=True)
    return maps * (activity < activity.amax((2, 3), keepdim=True) * maps.new_empty(()).uniform_(0.7, 0.9))


def complementary_dropout(levels: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """Give the two halves of a batch, two views of its images, opposite halves of the channels, doubled.

    A random half of the images is left as it is. Levels of one width, as a transformer's, share a draw.
    """
    count, device = len(levels[0]) // 2, levels[0].device
    is_exempt = torch.rand(count, 1, device=device).argsort(0) < count // 2
    factors = {}
    for width in dict.fromkeys(level.shape[1] for level in levels):
        first = torch.where(is_exempt, 1.0, 2.0 * (torch.rand(count, width, device=device) < 0.5))
        factors[width] = torch.cat([first, 2 - first])[:, :, None, None]
    return [level * factors[level.shape[1]].to(level.dtype) for level in levels]
