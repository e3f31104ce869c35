"""Frequency domain switch (Qu et al. 2026, Eq. 9-12)."""

import torch


def switch_amplitudes(
    first: torch.Tensor, second: torch.Tensor, *, ratio: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """Trade the low-frequency amplitudes of paired (B, C, H, W) images; each keeps its phases.

    The band is the paper's, symmetric about zero (Eq. 10). It holds few coefficients, 25 at 256 px,
    so thin matrix products find them and add their change back, in place of four full FFTs.
    """
    images = torch.stack([first, second])
    height, width = images.shape[-2:]
    rows, columns = _waves(height, ratio, images), _waves(width, ratio, images)
    along_columns = torch.complex(images @ columns.real.T, images @ columns.imag.T)
    band = rows @ along_columns
    change = torch.polar(band.abs().flip(0), band.angle()) - band
    spread = rows.mH @ change / (height * width)
    switched = images + spread.real @ columns.real + spread.imag @ columns.imag
    return switched[0], switched[1]


def _waves(length: int, ratio: float, like: torch.Tensor) -> torch.Tensor:
    """Return the rows of the DFT matrix that lie inside the band."""
    reach = min(int(length * ratio), length - 1) // 2
    frequencies = torch.arange(-reach, reach + 1, dtype=like.dtype, device=like.device)
    positions = torch.arange(length, dtype=like.dtype, device=like.device)
    return torch.exp(torch.outer(frequencies, positions) * (-2j * torch.pi / length))
