"""DINOv2's vision transformer (Oquab et al., TMLR 2024).

It is written out, and not taken from `transformers`, because stored models must open in every later
release: these key names are ours to keep. A test holds its output to that library's.
"""

import torch
import torch.nn.functional as F
from torch import nn

from .linear import Linear

PATCH_PX = 14
_PRETRAINED_GRID = 37


class VisionTransformer(nn.Module):
    """Maps (B, 3, H, W) images to the (B, 1 + H/14 * W/14, width) tokens after each block."""

    def __init__(self, *, width: int, heads: int, depth: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, width, PATCH_PX, stride=PATCH_PX)
        self.class_token = nn.Parameter(torch.zeros(1, 1, width))
        self.positions = nn.Parameter(0.02 * torch.randn(1, 1 + _PRETRAINED_GRID**2, width))
        self.blocks = nn.ModuleList(_Block(width, heads) for _ in range(depth))
        self.pretrained_grid = _PRETRAINED_GRID

    def forward(self, images: torch.Tensor, depth: int | None = None) -> list[torch.Tensor]:
        """Run all blocks, or the first `depth`."""
        return self.transform(self.embed(images), depth, None)

    def embed(self, images: torch.Tensor) -> torch.Tensor:
        """Return the class token, then each patch's."""
        patches = self.patches(images)
        places = self.positions[:, 1:].unflatten(1, (self.pretrained_grid, -1)).permute(0, 3, 1, 2)
        places = F.interpolate(places, size=patches.shape[-2:], mode="bicubic")
        first = (self.class_token + self.positions[:, :1]).expand(images.shape[0], -1, -1)
        return torch.cat([first, (patches + places).flatten(2).transpose(1, 2)], dim=1)

    def transform(
        self, tokens: torch.Tensor, depth: int | None, packing: list[tuple[int, int]] | None
    ) -> list[torch.Tensor]:
        """Return the tokens after each block.

        With a `packing`, the tokens are the rows of several batches, each of (images, tokens an image).
        """
        outputs: list[torch.Tensor] = []
        for block in self.blocks:
            if depth is None or len(outputs) < depth:
                tokens = block(tokens, packing)
                outputs.append(tokens)
        return outputs


def unpacked(rows: torch.Tensor, packing: list[tuple[int, int]]) -> list[torch.Tensor]:
    """Return the (images, tokens, width) batches whose tokens these rows are."""
    parts = rows.split([images * tokens for images, tokens in packing])
    return [part.unflatten(0, packing[n]) for n, part in enumerate(parts)]


class _Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width, eps=1e-6), nn.LayerNorm(width, eps=1e-6)
        self.qkv, self.merge = Linear(width, 3 * width), Linear(width, width)
        self.expand, self.reduce = Linear(width, 4 * width), Linear(4 * width, width)
        self.scale1, self.scale2 = nn.Parameter(torch.ones(width)), nn.Parameter(torch.ones(width))

    def forward(self, tokens: torch.Tensor, packing: list[tuple[int, int]] | None = None) -> torch.Tensor:
        qkv = self.qkv(self.norm1(tokens))
        if packing is None:
            attended = self._attend(qkv)
        else:
            attended = torch.cat([self._attend(batch).flatten(0, 1) for batch in unpacked(qkv, packing)])
        tokens = tokens + self.scale1 * self.merge(attended)
        return tokens + self.scale2 * self.reduce(F.gelu(self.expand(self.norm2(tokens))))

    def _attend(self, qkv: torch.Tensor) -> torch.Tensor:
        query, key, value = qkv.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind(0)
        return F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
