"""Reading from pretrained tokens whether an image holds a lesion, and what kind of image it is."""

import copy

import torch
import torch.nn.functional as F
from torch import nn

_TOP_WINDOWS = 4
_MIN_STRENGTH = 0.1


class Screen(nn.Module):
    """A linear discriminant on tokens that training never changes.

    A segmenter that learned from a few lesions finds one in any tissue, so its logits say little about
    presence. The screen shares the encoder's frozen blocks, and goes on through frozen copies of the next.

    Args:
        blocks: Those to copy, by their place in the encoder.
        width: The tokens' width.

    Attributes:
        direction: What a lesion's windows have that others lack.
        calibration: The slope and the middle of the sigmoid from `strength` to presence.
        limits: The presence below which a scan is `none`, and that from which it is `found`.
    """

    def __init__(self, blocks: dict[str, nn.Module], width: int) -> None:
        super().__init__()
        self.blocks = copy.deepcopy(nn.ModuleDict(blocks)).requires_grad_(False)
        self.direction = nn.Buffer(torch.zeros(width))
        self.calibration, self.limits = nn.Buffer(torch.zeros(2)), nn.Buffer(torch.zeros(2))

    def describe(self, tokens: torch.Tensor, grid: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the features and the windows of images, from their tokens after the shared blocks.

        The (B, width) features are the mean token halfway through, without the outer eighth on each side,
        where a scanner's frame would be. The (B, windows, width) are of the last tokens, less their mean.
        """
        layers = [tokens]
        for block in self.blocks.values():
            layers.append(block(layers[-1]))
        early, late = (_as_maps(layers[n], grid) for n in (len(self.blocks) // 2, -1))
        rows, columns = (slice(side // 8, side - side // 8) for side in grid)
        return early[:, :, rows, columns].mean((2, 3)), as_windows(late - late.mean((2, 3), keepdim=True))

    def presence(self, windows: torch.Tensor) -> torch.Tensor:
        """Return each image's score, from 0 to 1."""
        return (self.calibration[0] * (strength(windows, self.direction) - self.calibration[1])).sigmoid()


def as_windows(maps: torch.Tensor) -> torch.Tensor:
    """Turn (B, C, h, w) maps into the (B, windows, C) means of their overlapping 2x2 windows."""
    return F.avg_pool2d(maps, 2, 1).flatten(2).transpose(1, 2)


def strength(windows: torch.Tensor, direction: torch.Tensor) -> torch.Tensor:
    """Return the log of the mean of each image's most lesion-like windows."""
    scores = (windows * direction).sum(-1)  # Unlike a matrix product, this stays in float32 under autocast.
    return scores.topk(_TOP_WINDOWS).values.mean(-1).clamp(min=_MIN_STRENGTH).log()


def _as_maps(tokens: torch.Tensor, grid: list[int]) -> torch.Tensor:
    patches = tokens[:, 1:].float()
    return F.layer_norm(patches, patches.shape[-1:]).transpose(1, 2).unflatten(2, grid)
