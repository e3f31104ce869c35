"""From SAM's four masks to the one that a person meant."""

import numpy as np
import torch

from ..networks.sam import Encoding, SamDecoder, resized
from .prompts import Prompts


@torch.no_grad()
def answer(
    decoder: SamDecoder, encoding: Encoding, prompts: Prompts, draft: torch.Tensor | None
) -> torch.Tensor:
    """Return the logits of the lesion, on SAM's grid. `draft` is the answer before the last click."""
    logits, _ = decoder(encoding, *prompts.points(encoding.coarse.device), draft)
    return logits[0].clone()


def to_mask(logits: torch.Tensor, prompts: Prompts) -> np.ndarray:
    """Return the (H, W) mask on the image's grid."""
    mask = (resized(logits, prompts.shape) > 0).cpu().numpy()
    for row, column, is_inside in prompts.clicks:
        mask[row, column] = is_inside
    return mask
