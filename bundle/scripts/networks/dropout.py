"""Dropout that draws a quarter as many random numbers on the CPU."""

import torch
from torch import nn

_LEVELS = 2**16


class PackedDropout(nn.Dropout):
    """In-place dropout for (B, C, H, W) maps, with the rate rounded to a multiple of 1/65536 on the CPU.

    PyTorch's CPU kernel draws once per element on one thread, which costs as much as the U-Net's
    forward convolutions. Here one 64-bit draw decides four elements. Other devices use PyTorch's kernel.
    """

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if not self.training or self.p == 0:
            return input
        if input.is_cpu and self.p < 1:
            return input.mul_(self._multipliers(input))
        return nn.functional.dropout(input, self.p)

    @torch.jit.unused
    def _multipliers(self, maps: torch.Tensor) -> torch.Tensor:
        count, channels, height, width = maps.shape
        draws = torch.empty(-(-maps.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        levels = draws.view(torch.int16)[: maps.numel()].view(count, height, width, channels)
        first_kept = round(self.p * _LEVELS) - _LEVELS // 2
        kept = levels.ge_(first_kept).to(maps.dtype)
        return kept.div_(1 - self.p).permute(0, 3, 1, 2)
