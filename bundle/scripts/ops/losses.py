"""Segmentation losses on (B, C, H, W) logits and (B, H, W) class numbers."""

import torch

UNKNOWN = -1
"""The class number of a pixel that has no label."""


def dice_and_entropy(
    logits: torch.Tensor,
    target: torch.Tensor,
    regions: torch.Tensor | None = None,
    *,
    squared: bool = True,
    epsilon: float = 1e-5,
) -> torch.Tensor:
    """Return the mean of the Dice loss and cross-entropy, over the image or inside each region.

    Dice sums over the whole batch and averages over all classes, background included.

    Args:
        logits: Scores before the softmax.
        target: Class numbers.
        regions: (R, H, W) masks that the batch shares. An empty region costs nothing.
        squared: Square the probabilities in Dice's denominator. Switch's Eq. 8 does not.
        epsilon: Added above and below Dice's fraction.

    Returns:
        R losses, or a scalar without `regions`.
    """

    def total(maps: torch.Tensor) -> torch.Tensor:
        pixels = maps.sum(0).flatten(1)
        return pixels.sum(-1) if regions is None else (regions.flatten(1)[:, None] * pixels).sum(-1)

    # A softmax over a few interleaved channels is slow on the CPU, hence the copy.
    log_p = widened(logits).contiguous().log_softmax(1)
    p = log_p.exp()
    truth = torch.zeros_like(p).scatter_(1, target[:, None].long(), 1)
    area = total(truth)
    dice = 1 - (2 * total(p * truth) + epsilon) / (total(p * p if squared else p) + area + epsilon)
    entropy = -total(log_p * truth).sum(-1) / area.sum(-1).clamp(min=1)
    return (dice.mean(-1) + entropy) / 2


def imagewise_dice_and_entropy(logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """Return each image's foreground Dice loss plus its cross-entropy, leaving out `UNKNOWN` pixels.

    A small lesion weighs as much as a large one, as in the scores. Dice is smoothed by one pixel, so an
    image without a lesion costs nothing only when nothing is marked.
    """
    log_p = widened(logits).contiguous().log_softmax(1).flatten(2)
    classes = torch.arange(log_p.shape[1], device=target.device)[:, None]
    numbers = target.flatten(1)[:, None]
    truth = (numbers == classes).to(log_p.dtype)
    p, g = log_p[:, 1:].exp() * (numbers != UNKNOWN), truth[:, 1:]
    dice = 1 - (2 * (p * g).sum(-1) + 1) / (p.sum(-1) + g.sum(-1) + 1)
    return dice.mean(1) - (log_p * truth).sum(1).mean(1)


def widened(values: torch.Tensor) -> torch.Tensor:
    """Return values in float32, or in their own type if that is wider."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def hard_labels(logits: torch.Tensor) -> torch.Tensor:
    """Return the most likely class of each pixel, with no gradient."""
    return logits.detach().max(1).indices  # Several times faster than `argmax` on the CPU.
