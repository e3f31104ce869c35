"""InfoNCE between projected maps."""

import torch
import torch.nn.functional as F

from .losses import widened

_WIDTH_STEP = 8  # CUDA's fused attention kernels need a multiple of this.


def dense_info_nce(
    query: torch.Tensor, key: torch.Tensor, *, temperature: float, norm: int = 2
) -> torch.Tensor:
    """Contrast each position of `query` with all positions of the same image in `key`.

    Both are (B, D, H, W) and are normalised here, by the L2 `norm` or the L1. This is Switch's Eq. 16,
    without its matrix of similarities. The positive is the same position, and it
    counts in the denominator, as in the authors' code. No gradient reaches `key`.
    """
    with torch.autocast("cuda" if query.is_cuda else "cpu", enabled=False):
        q, k = (F.normalize(widened(maps).flatten(2).mT, p=norm, dim=-1) for maps in (query, key.detach()))
        loss, expected_key = _attend(q.detach(), k, temperature)
    linear = (q * (expected_key - k)).sum(-1).mean() / temperature  # Has the gradient of the loss.
    return loss.mean() + (linear - linear.detach())


def image_info_nce(query: torch.Tensor, key: torch.Tensor, *, temperature: float) -> torch.Tensor:
    """Contrast each whole, L2-normalised image of `query` with all the images in `key`."""
    q, k = (F.normalize(widened(maps).flatten(1)) for maps in (query, key))
    return F.cross_entropy(q @ k.T / temperature, torch.arange(len(q), device=q.device))


def _attend(q: torch.Tensor, k: torch.Tensor, temperature: float) -> tuple[torch.Tensor, torch.Tensor]:
    """Return each query's loss and softmax-weighted mean key, from one fused attention call.

    Attention hides its normaliser, so a probe key is added on an extra axis, where each query holds
    its positive's score. The odds of the probe's weight are then the positive's probability.
    """
    width = q.shape[-1]
    padding = _WIDTH_STEP - width % _WIDTH_STEP
    queries, keys = F.pad(q, (0, padding)), F.pad(k, (0, padding, 0, 1))
    queries[..., width] = (q * k).sum(-1)
    keys[:, -1, width].fill_(1)
    queries, keys = queries[:, None].contiguous(), keys[:, None].contiguous()
    mixed = F.scaled_dot_product_attention(queries, keys, keys, scale=1 / temperature)[:, 0]
    probe = mixed[..., width].clamp(min=torch.finfo(q.dtype).tiny)
    return -probe.logit(), mixed[..., :width] / (1 - probe[..., None])
