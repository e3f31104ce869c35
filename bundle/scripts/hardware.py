"""Choosing the device, and getting tensors and memory to it cheaply."""

import ctypes
import platform

import numpy.typing as npt
import torch

from .errors import UserError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """Return the named device, or CUDA if present and else the CPU."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    choices = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if {"cuda": "cuda:0"}.get(str(name), str(name)) not in choices:
        raise UserError(f"--device {name} is not available here. Choose from: {', '.join(choices)}.")
    return torch.device(name)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Say whether this is a CPU with bfloat16 instructions. On CUDA, bfloat16 has not been tried."""
    return device.type == "cpu" and any(
        torch.cpu.get_capabilities().get(name) for name in ("amx_bf16", "avx512_bf16")
    )


def upload(values: npt.ArrayLike | torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy host values to a device without waiting for the work already queued there."""
    tensor = torch.as_tensor(values)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def reuse_freed_memory() -> None:
    """Have glibc keep freed blocks, for the rest of the process.

    By default it returns every large tensor to the kernel, so each step pays again to fault in
    the pages of all its activations.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
