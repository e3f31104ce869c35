"""Trading parts between two (B, C, H, W) views of the same images. Both results come in one batch."""

import torch

from .losses import widened

_GRID, _CANDIDATES = 4, 4
_BAND_SHARE = 30 / 256


def displace_patches(
    views: tuple[torch.Tensor, torch.Tensor], logits: tuple[torch.Tensor, torch.Tensor], skip_share: float
) -> torch.Tensor:
    """Overwrite each view's least confident cell of a 4x4 grid with one of the other view's (ABD's R).

    Among the other view's four most confident cells, it takes the one whose classes are most alike or,
    for about `skip_share` of the images, simply the most confident.
    """
    cells = [_cells(widened(part.detach())) for part in logits]
    confidences = [part.softmax(2).amax(2).mean((2, 3)) for part in cells]
    profiles = [part.mean((3, 4)).log_softmax(2) for part in cells]
    images = torch.arange(len(views[0]), device=views[0].device)
    skips, results = torch.rand(len(images), device=images.device) < skip_share, []
    for own, other in ((0, 1), (1, 0)):
        worst, best = confidences[own].argmin(1), confidences[other].topk(_CANDIDATES).indices
        lost, offered = profiles[own][images, worst][:, None], profiles[other][images[:, None], best]
        choice = torch.where(skips, 0, (lost.exp() * (lost - offered)).sum(2).argmin(1))
        result = views[own].clone()
        donor = _cells(views[other])[images, best[images, choice]]
        _grid(result)[images, worst // _GRID, worst % _GRID] = donor
        results.append(result)
    return torch.cat(results)


def swap_low_frequencies(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """Trade the low-passed images, without clipping (beta-FFT's F). At 256 px the band is -30 to 29."""
    height, width = first.shape[-2:]
    band = _band(height, first.device)[:, None] & _band(width, first.device)
    low = torch.fft.ifft2(torch.fft.fft2(torch.stack([first, second])) * band).abs()
    return torch.cat([first - low[0] + low[1], second - low[1] + low[0]])


def _band(length: int, device: torch.device) -> torch.Tensor:
    reach, indices = max(1, round(_BAND_SHARE * length)), torch.arange(length, device=device)
    return (indices < reach) | (indices >= length - reach)


def _grid(maps: torch.Tensor) -> torch.Tensor:
    """Return a (B, 4, 4, C, h, w) view. Up to three last rows and columns belong to no cell."""
    height, width = maps.shape[-2] // _GRID, maps.shape[-1] // _GRID
    return maps.unfold(2, height, height).unfold(3, width, width)[:, :, :_GRID, :_GRID].movedim(1, 3)


def _cells(maps: torch.Tensor) -> torch.Tensor:
    return _grid(maps).flatten(1, 2)
