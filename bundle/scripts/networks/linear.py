"""The transformers' linear layer, made fast in float32 on any x86 CPU."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

_IS_MKL_SLOW = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and "Intel" not in torch.cpu.get_capabilities().get("cpu_name", "")
)


class Linear(nn.Linear):
    """`nn.Linear`, computed as a 1x1 convolution on AMD's CPUs with AVX-512.

    PyTorch gives float32 matrix products to MKL, which leaves AVX-512 unused on AMD's processors, and
    convolutions to oneDNN, which uses it. On Intel's, MKL is the faster.
    """

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        if not torch.jit.is_scripting():  # noqa: SIM102  TorchScript skips only a test that stands alone.
            if _suits_onednn(tokens):
                return _ByConvolution.apply(tokens, self.weight, self.bias)
        return F.linear(tokens, self.weight, self.bias)


def _suits_onednn(tokens: torch.Tensor) -> bool:
    is_recorded = torch.jit.is_tracing() or torch.compiler.is_compiling()
    is_plain = tokens.is_cpu and tokens.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return _IS_MKL_SLOW and is_plain and not is_recorded


class _ByConvolution(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, tokens: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None
    ) -> torch.Tensor:
        ctx.save_for_backward(tokens, weight)
        return _product(tokens, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        """The gradient of the weight stays with MKL, since it is no faster in oneDNN."""
        (tokens, weight), rows = ctx.saved_tensors, gradient.flatten(0, -2)
        wants_tokens, wants_weight, wants_bias = ctx.needs_input_grad
        return (
            _product(gradient, weight.T, None) if wants_tokens else None,
            rows.T @ tokens.flatten(0, -2) if wants_weight else None,
            rows.sum(0) if wants_bias else None,
        )


def _product(tokens: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    column = tokens.reshape(1, -1, 1, tokens.shape[-1]).permute(0, 3, 1, 2)
    result = torch.mkldnn_convolution(
        column, weight.contiguous()[:, :, None, None], bias, (0, 0), (1, 1), (1, 1), 1
    )
    return result.permute(0, 2, 3, 1).reshape(*tokens.shape[:-1], -1)
