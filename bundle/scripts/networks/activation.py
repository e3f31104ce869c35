"""The U-Net's activation and dropout, made cheap on the CPU."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

_LEVELS = 2**16
_SLOPE = 0.01


class LeakyDropout(nn.Module):
    """LeakyReLU, then dropout, in place on (B, C, H, W) maps.

    PyTorch's CPU dropout draws once per element on one thread, which costs nearly as much as the
    U-Net's forward convolutions, and it keeps two more tensors for the backward pass. Here one 64-bit
    draw decides four elements, so the rate is rounded to a multiple of 1/65536, and only the output is
    kept. Other devices use PyTorch's kernel.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        if not 0 <= rate < 1:
            raise ValueError(f"a dropout rate must lie in [0, 1), not {rate}")
        self.rate = float(rate)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        if self.training and self.rate > 0 and maps.is_cpu:
            return self._fused(maps)
        return F.dropout(F.leaky_relu_(maps), self.rate, self.training)

    @torch.jit.unused
    def _fused(self, maps: torch.Tensor) -> torch.Tensor:
        return _Fused.apply(maps, self.rate)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: torch.Tensor, rate: float) -> torch.Tensor:
        count, channels, height, width = maps.shape
        draws = torch.empty(-(-maps.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        levels = draws.view(torch.int16)[: maps.numel()].view(count, height, width, channels)
        kept = levels.ge_(round(rate * _LEVELS) - _LEVELS // 2).to(maps.dtype).permute(0, 3, 1, 2)
        ctx.scale = 1 / (1 - rate)
        F.leaky_relu_(maps, _SLOPE).mul_(kept.mul_(ctx.scale))
        ctx.mark_dirty(maps)
        ctx.save_for_backward(maps)
        return maps

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        """The output's sign says which slope an element had, and 0 that it was dropped."""
        (output,) = ctx.saved_tensors
        slopes = F.leaky_relu_(output.sign(), -_SLOPE).mul_(ctx.scale)
        return slopes.mul_(gradient), None
