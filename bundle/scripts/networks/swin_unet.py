"""Swin-UNet (Cao et al., ECCV Workshops 2022)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import nn

from .linear import Linear
from .swin import Block, Expanding, Merging

_PATCH_PX = 4


class SwinUNet(nn.Module):
    """Maps (B, 1, H, W) images to (B, num_classes, H, W) logits, with 27,168,036 + 96 per class parameters.

    224 px fills its windows exactly. Any other size is padded.

    Args:
        num_classes: Output channels, background included.
        width: The first stage's channels; each later stage doubles them.
        heads: Each stage's attention heads.
        drop_rate: The stochastic depth of the last encoder block. It rises from 0 in equal steps.
    """

    def __init__(
        self,
        *,
        num_classes: int = 2,
        width: int = 96,
        heads: Sequence[int] = (3, 6, 12, 24),
        drop_rate: float = 0.2,
    ) -> None:
        super().__init__()
        widths = [width * 2**stage for stage in range(len(heads))]
        rates = torch.linspace(0, drop_rate, 2 * len(heads), device="cpu").view(-1, 2).tolist()
        self.multiple_px = _PATCH_PX * 2 ** (len(heads) - 1)
        self.patches, self.patch_norm = nn.Conv2d(3, width, _PATCH_PX, stride=_PATCH_PX), nn.LayerNorm(width)
        endings = [*map(Merging, widths[:-1]), nn.LayerNorm(widths[-1])]
        self.encoder = nn.ModuleList(map(_EncoderStage, widths, heads, rates, endings, strict=True))
        self.decoder = nn.ModuleList(
            map(_DecoderStage, widths[-2::-1], heads[-2::-1], rates[-2::-1], strict=True)
        )
        self.norm, self.enlarge = nn.LayerNorm(width), Expanding(width, width, _PATCH_PX)
        for linear in (module for module in self.modules() if isinstance(module, nn.Linear)):
            nn.init.trunc_normal_(linear.weight, std=0.02)
            if linear.bias is not None:
                nn.init.zeros_(linear.bias)
        self.head = nn.Linear(width, num_classes, bias=False)  # A 1x1 convolution, and initialised as one.

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.decode(self.encode(images), images)

    def outputs(self, images: torch.Tensor) -> dict[str, torch.Tensor]:
        """Return the logits as `pred`, and the mean token after the deepest attention as `features`."""
        maps, attended = self._encode(images)
        return {"pred": self.decode(maps, images), "features": attended.mean((1, 2))}

    def encode(self, images: torch.Tensor) -> list[torch.Tensor]:
        """Return the (B, C, h, w) input of each stage but the last, then the last one's output."""
        return self._encode(images)[0]

    def _encode(self, images: torch.Tensor) -> tuple[list[torch.Tensor], torch.Tensor]:
        height, width = images.shape[-2:]
        padded = F.pad(images, (0, -width % self.multiple_px, 0, -height % self.multiple_px))
        attended = self.patch_norm(self.patches(padded.expand(-1, 3, -1, -1)).permute(0, 2, 3, 1))
        maps = [attended]
        for stage in self.encoder:
            tokens, attended = stage(maps[-1])
            maps.append(tokens)
        maps.pop(-2)
        return [tokens.permute(0, 3, 1, 2) for tokens in maps], attended

    def decode(self, maps: list[torch.Tensor], images: torch.Tensor) -> torch.Tensor:
        """Return the logits for what `encode` made of these images."""
        skips = [level.permute(0, 2, 3, 1) for level in maps]
        tokens = skips.pop()
        for stage in self.decoder:
            tokens = stage(tokens, skips.pop())
        # The head runs before the cells are laid out, which spares a copy of the largest tensor.
        logits = self.enlarge.laid_out(self.head(self.enlarge.cells(self.norm(tokens))))
        return logits.permute(0, 3, 1, 2)[:, :, : images.shape[-2], : images.shape[-1]]


class _EncoderStage(nn.Module):
    def __init__(self, width: int, heads: int, rates: Sequence[float], ending: nn.Module) -> None:
        super().__init__()
        self.blocks, self.ending = _pair(width, heads, rates), ending

    def forward(self, tokens: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        attended = self.blocks[1].attention(self.blocks[0](tokens))  # type: ignore[operator]
        return self.ending(self.blocks[1].feed_forward(attended)), attended  # type: ignore[operator]


class _DecoderStage(nn.Module):
    def __init__(self, width: int, heads: int, rates: Sequence[float]) -> None:
        super().__init__()
        self.enlarge, self.join = Expanding(2 * width, width, 2), Linear(2 * width, width)
        self.blocks = _pair(width, heads, rates)

    def forward(self, tokens: torch.Tensor, skip: torch.Tensor) -> torch.Tensor:
        return self.blocks(self.join(torch.cat([self.enlarge(tokens), skip], dim=-1)))


def _pair(width: int, heads: int, rates: Sequence[float]) -> nn.Sequential:
    return nn.Sequential(
        *(Block(width, heads, shifted=bool(n), drop_rate=rate) for n, rate in enumerate(rates))
    )
