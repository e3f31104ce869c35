"""Choosing the device, and getting tensors and memory to it cheaply."""

import ctypes
import os
import platform

import numpy.typing as npt
import torch

from . import ranks
from .errors import UserError

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_MAX = -1, -2, -4


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """Return the named device, or CUDA if present and else the CPU. Each process has a GPU of its own."""
    name = str(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    if ranks.count() > 1 and name.startswith("cuda"):
        own = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
        if name not in ("cuda", own):
            raise UserError("Each process takes a GPU of its own. Choose them with CUDA_VISIBLE_DEVICES.")
        name = own
    choices = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if {"cuda": "cuda:0"}.get(name, name) not in choices:
        raise UserError(f"--device {name} is not available here. Choose from: {', '.join(choices)}.")
    device = torch.device(name)
    if device.index is not None:
        torch.cuda.set_device(device)  # CUDA graphs and NCCL use the current one.
    if device.type == "cuda":
        torch.backends.cudnn.allow_tf32 = False  # Its rounding would give other masks than a CPU's.
    return device


def has_fast_bfloat16(device: torch.device) -> bool:
    """Say whether this GPU or CPU has bfloat16 instructions."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(torch.cpu.get_capabilities().get(name) for name in ("amx_bf16", "avx512_bf16"))


def is_bfloat16_gpu(device: torch.device) -> bool:
    """Say whether this is a GPU that has them."""
    return device.type == "cuda" and has_fast_bfloat16(device)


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
        libc.mallopt(_M_TOP_PAD, 2**27)  # Only this keeps the heaps of other threads.
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
