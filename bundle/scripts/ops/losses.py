"""Segmentation losses on (B, C, H, W) logits and (B, H, W) class numbers."""

import torch
import torch.nn.functional as F

from ..formats.outlines.region import UNKNOWN

_EPSILON = 1e-5


def dice_and_entropy(
    logits: torch.Tensor,
    target: torch.Tensor,
    regions: torch.Tensor | None = None,
    *,
    squared: bool = True,
    epsilon: float = _EPSILON,
) -> torch.Tensor:
    """Return the mean of the Dice loss and cross-entropy, over the image or inside each region.

    Dice sums over the whole batch and averages over all classes, background included.

    Args:
        logits: Scores before the softmax.
        target: Class numbers. `UNKNOWN` pixels are left out.
        regions: (R, H, W) masks that the batch shares. An empty region costs nothing.
        squared: Square the probabilities in Dice's denominator. Switch's Eq. 8 does not.
        epsilon: Added above and below Dice's fraction.

    Returns:
        R losses, or a scalar without `regions`.
    """

    def total(maps: torch.Tensor) -> torch.Tensor:
        pixels = maps.sum(0).flatten(1)
        return pixels.sum(-1) if regions is None else (regions.flatten(1)[:, None] * pixels).sum(-1)

    log_p = _log_probabilities(logits)
    p, truth = log_p.exp() * (target[:, None] != UNKNOWN), _one_hot(target, log_p)
    area = total(truth)
    dice = 1 - (2 * total(p * truth) + epsilon) / (total(p * p if squared else p) + area + epsilon)
    entropy = -total(log_p * truth).sum(-1) / area.sum(-1).clamp(min=1)
    return (dice.mean(-1) + entropy) / 2


def imagewise_dice_and_entropy(logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """Return each image's foreground Dice loss plus its cross-entropy, leaving out `UNKNOWN` pixels.

    A small lesion weighs as much as a large one, as in the scores. Dice is smoothed by one pixel, so an
    image without a lesion costs nothing only when nothing is marked.
    """
    log_p, numbers = _log_probabilities(logits).flatten(2), target.flatten(1)[:, None]
    truth = _one_hot(target, logits).flatten(2)
    p, g = log_p[:, 1:].exp() * (numbers != UNKNOWN), truth[:, 1:]
    dice = 1 - (2 * (p * g).sum(-1) + 1) / (p.sum(-1) + g.sum(-1) + 1)
    return dice.mean(1) - (log_p * truth).sum(1).mean(1)


def dice_loss(logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """Return the Dice part of `dice_and_entropy`, at its defaults."""
    return soft_dice_loss(probabilities(logits) * (target[:, None] != UNKNOWN), _one_hot(target, logits))


def soft_dice_loss(predicted: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """Return the same for (B, C, H, W) probabilities on both sides."""
    both, first, second = (maps.sum((0, 2, 3)) for maps in (predicted * target, predicted**2, target**2))
    return 1 - ((2 * both + _EPSILON) / (first + second + _EPSILON)).mean()


def cross_entropy(logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """Return the mean over all pixels, of which the `UNKNOWN` ones cost nothing."""
    return (
        F.nll_loss(_log_probabilities(logits), target, ignore_index=UNKNOWN, reduction="sum") / target.numel()
    )


def probabilities(logits: torch.Tensor) -> torch.Tensor:
    """Return the softmax over the classes, in float32 or wider."""
    return _planar(logits).softmax(1)


def widened(values: torch.Tensor) -> torch.Tensor:
    """Return values in float32, or in their own type if that is wider."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def hard_labels(logits: torch.Tensor) -> torch.Tensor:
    """Return the most likely class of each pixel, with no gradient."""
    return logits.detach().max(1).indices  # Several times faster than `argmax` on the CPU.


def _log_probabilities(logits: torch.Tensor) -> torch.Tensor:
    return _planar(logits).log_softmax(1)


def _planar(logits: torch.Tensor) -> torch.Tensor:
    """A softmax over a few interleaved channels is slow on the CPU, hence the copy."""
    return widened(logits).contiguous()


def _one_hot(target: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
    classes = torch.arange(logits.shape[1], device=target.device)[:, None, None]
    return (target[:, None] == classes).to(torch.promote_types(logits.dtype, torch.float32))
