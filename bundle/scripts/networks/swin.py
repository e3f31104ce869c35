"""The layers of the Swin transformer (Liu et al., ICCV 2021), on (B, H, W, C) tokens."""

import torch
import torch.nn.functional as F
from torch import nn

from .linear import Linear

_WINDOW = 7
_WRAP_PENALTY = -100.0


class Block(nn.Module):
    """Attention within 7x7 windows, then an MLP, each a residual branch under stochastic depth.

    Args:
        width: Channels.
        heads: Attention heads.
        shifted: Move the windows by half their side, unless one window holds the whole grid.
        drop_rate: The probability that training skips a branch for an image.
    """

    def __init__(self, width: int, heads: int, *, shifted: bool, drop_rate: float) -> None:
        super().__init__()
        self.heads, self.window, self.penalty = heads, _WINDOW, _WRAP_PENALTY
        self.shift, self.drop_rate = _WINDOW // 2 if shifted else 0, drop_rate
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.merge = Linear(width, 3 * width), Linear(width, width)
        self.expand, self.reduce = Linear(width, 4 * width), Linear(4 * width, width)
        self.biases = nn.Parameter(
            nn.init.trunc_normal_(torch.empty((2 * _WINDOW - 1) ** 2, heads), std=0.02)
        )
        cells = torch.cartesian_prod(torch.arange(_WINDOW), torch.arange(_WINDOW))
        rows, columns = (cells[:, None] - cells + _WINDOW - 1).unbind(-1)
        self.bias_rows = nn.Buffer((2 * _WINDOW - 1) * rows + columns, persistent=False)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.feed_forward(self.attention(tokens))

    def attention(self, tokens: torch.Tensor) -> torch.Tensor:
        """Add the first branch."""
        return tokens + self._dropped(self._attend(self.norm1(tokens)))

    def feed_forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """Add the second."""
        return tokens + self._dropped(self.reduce(F.gelu(self.expand(self.norm2(tokens)))))

    def _attend(self, tokens: torch.Tensor) -> torch.Tensor:
        count, height, width, channels = tokens.shape
        side, shift = self.window, self.shift if max(height, width) > self.window else 0
        if height % side or width % side:
            tokens = F.pad(tokens, (0, 0, 0, -width % side, 0, -height % side))
        rows, columns = tokens.shape[1], tokens.shape[2]
        bias = self.biases[self.bias_rows].permute(2, 0, 1)
        if shift:
            tokens = tokens.roll((-shift, -shift), (1, 2))
            bias = bias + self._wrap_scores(rows, columns, tokens.device)
        qkv = self.qkv(self._windows(tokens)).unflatten(-1, (3, self.heads, -1)).permute(3, 0, 1, 4, 2, 5)
        query, key, value = qkv.unbind(0)
        # The fused kernels give a bias no gradient on the CPU, and gain little on 49 tokens.
        scores = (query * (channels // self.heads) ** -0.5) @ key.transpose(-1, -2) + bias.to(query.dtype)
        mixed = (scores.softmax(-1) @ value).view(
            count, rows // side, columns // side, self.heads, side, side, -1
        )
        tokens = self.merge(mixed.permute(0, 1, 4, 2, 5, 3, 6).reshape(count, rows, columns, channels))
        return (tokens.roll((shift, shift), (1, 2)) if shift else tokens)[:, :height, :width]

    def _windows(self, tokens: torch.Tensor) -> torch.Tensor:
        """Return (B, windows, 49, C)."""
        cut = tokens.unflatten(2, (-1, self.window)).unflatten(1, (-1, self.window))
        return cut.transpose(2, 3).flatten(3, 4).flatten(1, 2)

    def _wrap_scores(self, rows: int, columns: int, device: torch.device) -> torch.Tensor:
        """Penalise the pairs of tokens that only the wrap-around has brought into one window."""
        below = torch.arange(rows, device=device) >= rows - self.shift
        beyond = torch.arange(columns, device=device) >= columns - self.shift
        parts = self._windows((2 * below.long()[:, None] + beyond.long())[None, :, :, None])[0]
        return self.penalty * (parts != parts.transpose(1, 2))[:, None].float()

    def _dropped(self, branch: torch.Tensor) -> torch.Tensor:
        if not self.training or self.drop_rate == 0:
            return branch
        return branch * F.dropout(branch.new_ones(branch.shape[0], 1, 1, 1), self.drop_rate)


class Merging(nn.Module):
    """Halves the grid and doubles the width."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.reduction = nn.LayerNorm(4 * width), Linear(4 * width, 2 * width, bias=False)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        cells = tokens.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).permute(0, 1, 3, 4, 2, 5)
        return self.reduction(self.norm(cells.flatten(3)))


class Expanding(nn.Module):
    """Turns each token into a `factor` by `factor` cell of tokens of width `outputs`."""

    def __init__(self, width: int, outputs: int, factor: int) -> None:
        super().__init__()
        self.factor = factor
        self.spread, self.norm = Linear(width, factor**2 * outputs, bias=False), nn.LayerNorm(outputs)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.laid_out(self.cells(tokens))

    def cells(self, tokens: torch.Tensor) -> torch.Tensor:
        """Return (B, H, W, factor, factor, outputs)."""
        return self.norm(self.spread(tokens).unflatten(-1, (self.factor, self.factor, -1)))

    def laid_out(self, cells: torch.Tensor) -> torch.Tensor:
        """Return the finer grid that cells make."""
        return cells.transpose(2, 3).flatten(3, 4).flatten(1, 2)
