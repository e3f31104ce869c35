"""The U-Net that Switch and most of its rivals train."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from .activation import LeakyDropout


class UNet(nn.Module):
    """A 2D U-Net (Ronneberger et al. 2015) from (B, in_channels, H, W) to (B, num_classes, H, W) logits.

    The defaults give 1,813,474 parameters for two classes. Each side must be at least 16 px.

    Args:
        num_classes: Output channels, background included.
        in_channels: Input channels.
        widths: Channels of each level, finest first.
        dropout: Dropout rate of each encoder level.
    """

    def __init__(
        self,
        *,
        num_classes: int = 2,
        in_channels: int = 1,
        widths: Sequence[int] = (16, 32, 64, 128, 256),
        dropout: Sequence[float] = (0.05, 0.1, 0.2, 0.3, 0.5),
    ) -> None:
        super().__init__()
        if len(dropout) != len(widths):
            raise ValueError(
                f"dropout needs one rate for each of the {len(widths)} widths, not {len(dropout)}"
            )
        self.encoder = nn.ModuleList(map(_Block, (in_channels, *widths[:-1]), widths, dropout, strict=True))
        self.widths = tuple(widths)
        self.decoder = _Decoder(widths, "bilinear")
        self.head = nn.Conv2d(widths[0], num_classes, 3, padding=1)
        self.to(memory_format=torch.channels_last)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.decode(self.encode(images), images)

    def outputs(self, images: torch.Tensor) -> dict[str, torch.Tensor]:
        """Return the logits as `pred`, and the mean of the bottleneck's last convolution as `features`."""
        maps: list[torch.Tensor] = []
        block: Any
        for block in self.encoder:
            convolved = block.convolve(F.max_pool2d(maps[-1], 2) if maps else images)
            maps.append(block.activate(convolved))
        return {"pred": self.decode(maps, images), "features": convolved.mean((2, 3))}

    def foldable(self) -> Iterator[tuple[nn.Module, str, str]]:
        """Name each convolution with the batch norm that folds into it: all but that of `features`."""
        for block in (module for module in self.modules() if isinstance(module, _Block)):
            yield block, "conv1", "norm1"
            if block is not self.encoder[-1]:
                yield block, "conv2", "norm2"

    def encode(self, images: torch.Tensor) -> list[torch.Tensor]:
        """Return the maps of each level, finest first."""
        maps: list[torch.Tensor] = []
        for block in self.encoder:
            maps.append(block(F.max_pool2d(maps[-1], 2) if len(maps) > 0 else images))
        return maps

    def decode(self, maps: list[torch.Tensor], images: torch.Tensor) -> torch.Tensor:
        """Return the logits for what `encode` made of these images."""
        return self.head(self.decoder(maps))

    def spare_decoder(self, upsampling: str = "bilinear") -> nn.Module:
        """Build another decoder with its head. `upsampling` is `transposed`, or a mode of `interpolate`."""
        head = nn.Conv2d(self.widths[0], self.head.out_channels, 3, padding=1)
        spare = nn.Sequential(_Decoder(self.widths, upsampling), head)
        return spare.to(memory_format=torch.channels_last)


class _Decoder(nn.ModuleList):
    def __init__(self, widths: Sequence[int], upsampling: str) -> None:
        super().__init__(_UpBlock(*pair, upsampling) for pair in pairwise(widths[::-1]))

    def forward(self, levels: list[torch.Tensor]) -> torch.Tensor:
        maps = levels[-1]
        for index, block in enumerate(self):
            maps = block(maps, levels[-2 - index])
        return maps


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.conv1, self.norm1 = nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs)
        self.activation = LeakyDropout(dropout)
        self.conv2, self.norm2 = nn.Conv2d(outputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs)

    def forward(self, maps: torch.Tensor, more: torch.Tensor | None = None) -> torch.Tensor:
        return self.activate(self.convolve(maps, more))

    def convolve(self, maps: torch.Tensor, more: torch.Tensor | None = None) -> torch.Tensor:
        """Take `maps`, or what would be its concatenation with `more` along the channels."""
        if more is None:
            maps = self.conv1(maps)
        else:  # Convolving the halves apart spares the largest tensor of the network, and its copies.
            first, second = self.conv1.weight.chunk(2, dim=1)
            maps = F.conv2d(maps, first, self.conv1.bias, padding=1).add_(F.conv2d(more, second, padding=1))
        return self.conv2(self.activation(self.norm1(maps)))

    def activate(self, convolved: torch.Tensor) -> torch.Tensor:
        return F.leaky_relu_(self.norm2(convolved))


class _UpBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, upsampling: str) -> None:
        super().__init__()
        is_learned = upsampling == "transposed"
        self.narrow = (
            nn.ConvTranspose2d(inputs, outputs, 2, stride=2) if is_learned else nn.Conv2d(inputs, outputs, 1)
        )
        self.mode = "nearest" if is_learned else upsampling  # After a learned one, it only mends odd sizes.
        self.block = _Block(2 * outputs, outputs)

    def forward(self, maps: torch.Tensor, skip: torch.Tensor) -> torch.Tensor:
        aligned = None if self.mode == "nearest" else True
        maps = F.interpolate(self.narrow(maps), size=skip.shape[-2:], mode=self.mode, align_corners=aligned)
        return self.block(skip, maps)
