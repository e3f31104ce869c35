"""A segmenter on a DINOv2 encoder."""

from collections.abc import Iterator
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import nn

from .screen import Screen
from .vit import PATCH_PX, VisionTransformer, unpacked

_TAPS = 4
_BLEND_FALLOFF = 3.0
_MIN_BLEND = 1e-9  # Far smaller weights give subnormal numbers, on which some CPUs are very slow.
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class DinoSegmenter(nn.Module):
    """Maps (B, 1, H, W) images in [0, 1] to (B, num_classes, H, W) logits. Building one downloads nothing.

    Tokens from four evenly spaced blocks find the structure. A convolutional decoder enlarges them four
    times and joins them to a shallow view of the pixels, which places the edge.

    Args:
        num_classes: Output channels, background included.
        width: The encoder's token width: 384 for DINOv2-small, 768 for base.
        heads: Its attention heads.
        depth: Its blocks, a multiple of four.
        frozen_blocks: How many of the first blocks keep their pretrained weights, as the embeddings do.
        encoder_rate: The last block's learning rate, as a share of the decoder's.
        layer_decay: Each earlier block's rate, as a share of the next one's.
        screen_blocks: Above 0, the network has a `Screen` that copies this many further blocks.
    """

    def __init__(
        self,
        *,
        num_classes: int = 2,
        width: int = 384,
        heads: int = 6,
        depth: int = 12,
        frozen_blocks: int = 4,
        encoder_rate: float = 0.05,
        layer_decay: float = 0.85,
        screen_blocks: int = 0,
    ) -> None:
        super().__init__()
        if depth % _TAPS:
            raise ValueError(f"depth must be a multiple of {_TAPS}, not {depth}")
        self.encoder = VisionTransformer(width=width, heads=heads, depth=depth).requires_grad_(False)
        self.encoder.blocks[frozen_blocks:].requires_grad_(True)
        self.decoder = _Decoder(_TAPS * width, num_classes)
        self.frozen_blocks = min(frozen_blocks, depth)
        if screen_blocks and not frozen_blocks:
            raise ValueError("a screen needs frozen_blocks. Freeze some, or set screen_blocks to 0")
        copied = dict(list(self.encoder.blocks.named_children())[frozen_blocks:][:screen_blocks])
        self.screen = Screen(copied, width) if screen_blocks else None
        self.encoder_rate, self.layer_decay = encoder_rate, layer_decay
        self.taps = [depth * (tap + 1) // _TAPS - 1 for tap in range(_TAPS)]
        self.patch_px = PATCH_PX
        self.mean = nn.Buffer(torch.tensor(_IMAGENET_MEAN).view(3, 1, 1), persistent=False)
        self.std = nn.Buffer(torch.tensor(_IMAGENET_STD).view(3, 1, 1), persistent=False)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self._decode(self._tapped(self._layers(images, None))[:, 1:], images)

    def outputs(self, images: torch.Tensor) -> dict[str, torch.Tensor]:
        """Return the logits as `pred`, a mean token as `features` and, with a screen, `presence`."""
        layers, grid = self._layers(images, None), self._grid(images)
        pred, shared = self._decode(self._tapped(layers)[:, 1:], images), layers[self.frozen_blocks - 1]
        if self.screen is None:
            return {"pred": pred, "features": layers[len(layers) // 2].mean(1)}
        features, windows = self.screen.describe(shared, grid)
        return {"pred": pred, "features": features, "presence": self.screen.presence(windows)}

    def screen_windows(self, images: torch.Tensor) -> torch.Tensor:
        """Return the screen's windows, without the work of a mask."""
        shared = self._layers(images, self.frozen_blocks)[-1]
        return cast(Screen, self.screen).describe(shared, self._grid(images))[1]

    def encode(self, images: torch.Tensor) -> list[torch.Tensor]:
        """Return the (B, width, h, w) maps of the four blocks that the decoder reads."""
        tokens = self._tapped(self._layers(images, None))[:, 1:]
        return list(tokens.unflatten(1, self._grid(images)).permute(0, 3, 1, 2).chunk(_TAPS, 1))

    def decode(self, maps: list[torch.Tensor], images: torch.Tensor) -> torch.Tensor:
        """Return the logits for what `encode` made of these images."""
        return self.decoder(torch.cat(maps, dim=1), images)

    def glimpse(self, images: torch.Tensor, share: float, *, whole: int) -> torch.Tensor:
        """Segment from a random share of each image's patches, at about that share of the encoder's work.

        The decoder gets the others as blends of their nearest kept neighbours. The first `whole` images
        keep all their patches, in the same pass.
        """
        cells = torch.cartesian_prod(
            *(torch.arange(side, device=images.device) for side in self._grid(images))
        )
        order = torch.rand(len(images) - whole, len(cells), device=images.device).argsort(1)
        kept = order[:, : max(1, int(share * len(cells)))]
        tokens = self.encoder.embed(self._standardised(images))
        batches = tokens[:whole], tokens[whole:].take_along_dim(F.pad(kept + 1, (1, 0))[:, :, None], 1)
        packing = [(batch.shape[0], batch.shape[1]) for batch in batches]
        layers = self.encoder.transform(torch.cat([batch.flatten(0, 1) for batch in batches]), None, packing)
        complete, sparse = (batch[:, 1:] for batch in unpacked(self._tapped(layers), packing))
        distances = (cells[None, :, None] - cells[kept][:, None]).square().sum(-1)
        blend = F.threshold((-_BLEND_FALLOFF * distances).softmax(-1), _MIN_BLEND, 0)
        return self._decode(torch.cat([complete, blend @ sparse]), images)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Compile the parts that `forward` and `glimpse` share. Twelve equal blocks compile as one."""
        for part in (*self.encoder.blocks, self.decoder):
            part.compile(*args, **kwargs)

    def _grid(self, images: torch.Tensor) -> list[int]:
        return [(side + self.patch_px - 1) // self.patch_px for side in images.shape[-2:]]

    def _standardised(self, images: torch.Tensor) -> torch.Tensor:
        size = [cells * self.patch_px for cells in self._grid(images)]
        return (F.interpolate(images, size=size, mode="bilinear") - self.mean) / self.std

    def _layers(self, images: torch.Tensor, depth: int | None) -> list[torch.Tensor]:
        return self.encoder(self._standardised(images), depth)

    def _tapped(self, layers: list[torch.Tensor]) -> torch.Tensor:
        return torch.cat([F.layer_norm(layers[tap], layers[tap].shape[-1:]) for tap in self.taps], dim=-1)

    def _decode(self, tokens: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
        return self.decoder(tokens.unflatten(1, self._grid(images)).permute(0, 3, 1, 2), images)

    def rate_scales(self) -> Iterator[tuple[nn.Module, float]]:
        """Name the modules that learn more slowly than the rest, each with its share of the rate."""
        for height, block in enumerate(reversed(self.encoder.blocks)):
            yield block, self.encoder_rate * self.layer_decay**height


class _Decoder(nn.Module):
    def __init__(self, inputs: int, num_classes: int) -> None:
        super().__init__()
        self.coarse = nn.Sequential(_unit(inputs, 96, kernel=1), _unit(96, 96))
        self.middle = _unit(96, 64)
        self.pixels = nn.Sequential(nn.Conv2d(1, 16, 5, stride=2, padding=2), nn.GELU(), _unit(16, 16))
        self.fine = _unit(64 + 16, 32)
        self.head = nn.Conv2d(32, num_classes, 1)
        self.to(memory_format=torch.channels_last)

    def forward(self, tokens: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
        maps = self.middle(F.interpolate(self.coarse(tokens), scale_factor=2.0, mode="bilinear"))
        maps = F.interpolate(maps, scale_factor=2.0, mode="bilinear")
        halved = F.interpolate(images, size=[2 * side for side in maps.shape[-2:]], mode="bilinear")
        logits = self.head(self.fine(torch.cat([maps, self.pixels(4 * halved - 2)], dim=1)))
        return F.interpolate(logits.float().contiguous(), size=images.shape[-2:], mode="bilinear")


def _unit(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    # Group norm keeps no statistics, so batches of a few images and an averaged teacher both work.
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.GroupNorm(8, outputs), nn.GELU())
