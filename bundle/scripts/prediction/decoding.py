"""From SAM's four masks to the one that a person meant."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage

from ..networks.sam import Encoding, SamDecoder, resized
from .expected_shape import cell_of, expected_shape
from .prompts import Click, Prompts

# The share of each of SAM's masks. On ultrasound a blend beats the one that SAM itself would pick.
_BLEND, _BLEND_FOR_ONE_CLICK = (0.6, 0, 0, 0.4), (0.6, 0, 0.15, 0.25)
_SHAPE_WEIGHT = 6
_DRAFT_LIMIT = 12
_SPECK_SHARE = 0.1
_SMOOTHING_CELLS = 0.8


def answer(
    decoder: SamDecoder, encoding: Encoding, prompts: Prompts, draft: torch.Tensor | None
) -> torch.Tensor:
    """Return the logits of the lesion, on SAM's grid. `draft` is the answer before the last click."""
    earlier = None
    if draft is not None:
        cells = [Click(*cell_of(click, prompts.shape), click.is_inside) for click in prompts.clicks[:-1]]
        earlier = tidied((draft > 0).cpu().numpy(), cells, has_box=prompts.box is not None)
        draft = draft.clamp(-_DRAFT_LIMIT, _DRAFT_LIMIT)
    masks = decoder(encoding, *prompts.points(encoding.coarse.device), draft)[0]
    blend = masks.new_tensor(_BLEND_FOR_ONE_CLICK if draft is None and prompts.box is None else _BLEND)
    return torch.tensordot(blend, masks, 1) + _SHAPE_WEIGHT * expected_shape(prompts, earlier).to(masks)


def to_mask(logits: torch.Tensor, prompts: Prompts) -> np.ndarray:
    """Return the (H, W) mask on the image's grid."""
    # SAM's upsampling leaves a pattern of cells, which would fray the edge.
    smooth = ndimage.gaussian_filter(logits.cpu().numpy(), _SMOOTHING_CELLS, mode="nearest")
    mask = (resized(torch.from_numpy(smooth), prompts.shape) > 0).numpy()
    return tidied(mask, prompts.clicks, has_box=prompts.box is not None)


def tidied(mask: np.ndarray, clicks: Sequence[Click], *, has_box: bool) -> np.ndarray:
    """Return a mask that obeys every click, without the islands and holes that no one asked for.

    A box keeps the largest region. A hole stays if it was clicked or is large, as a ventricle in its wall.
    """
    mask = mask.copy()
    for row, column, is_inside in clicks:
        mask[row, column] = is_inside
    regions = ndimage.label(mask)[0]
    kept = [regions[row, column] for row, column, _ in clicks]
    if has_box:
        kept.append(np.bincount(regions[mask], minlength=1).argmax())
    mask &= np.isin(regions, kept, kind="sort")  # For a few values, it compares with each.
    gaps = ndimage.label(np.pad(~mask, 1, constant_values=True))[0]
    is_speck = np.bincount(gaps.ravel()) < _SPECK_SHARE * mask.sum()
    is_speck[[gaps[0, 0], *(gaps[row + 1, column + 1] for row, column, _ in clicks)]] = False
    return mask | is_speck[gaps[1:-1, 1:-1]]
