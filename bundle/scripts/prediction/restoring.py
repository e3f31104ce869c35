"""From a network's logits to a mask on the scan's grid: at once, or by way of scores that can be averaged."""

import threading
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import Compose

from ..errors import UserError, root_cause
from ..transforms.loading import Prepared, Transform
from ..transforms.restoring import ToSourceGridd
from .motion import shrunk

TRANSFORMING = threading.Lock()
"""To invert a transform, MONAI changes its settings for a while."""
_SCORES_PX = 320
_FLOOR, _MARGIN = -6.0, 3.0


class Restorer:
    """A model's postprocessing. In a cine, its first step runs on key frames, and the rest on all.

    Attributes:
        has_scores: Whether it begins with `ToSourceGridd`, without which frames have no grid in common.
    """

    def __init__(self, postprocessing: Transform) -> None:
        self._whole = postprocessing
        steps = postprocessing.transforms if isinstance(postprocessing, Compose) else ()
        self._first: Transform = Compose(steps[:1])
        self.has_scores = bool(steps) and isinstance(steps[0], ToSourceGridd)
        self._rest = Compose(steps[1:])

    def mask(self, item: Prepared, logits: torch.Tensor) -> np.ndarray:
        """Return (H, W) uint8 class numbers."""
        return _classes(_run(self._whole, item, logits), item["source_shape"])

    def scores(self, item: Prepared, logits: torch.Tensor) -> np.ndarray:
        """Return (classes, h, w) logits that span the frame: 0 for the best, and no lower than a floor."""
        background = torch.tensor([0, *[_FLOOR] * (len(logits) - 1)])[:, None, None]
        # What the preprocessing cropped away comes back as zeros.
        spread = _run(self._first, item, logits.log_softmax(0) - background)
        scores = np.stack([shrunk(own, _SCORES_PX) for own in spread.numpy()]) + background.numpy()
        return np.maximum(scores - scores.max(0), _FLOOR)

    def mask_of_scores(self, item: Prepared, scores: np.ndarray) -> np.ndarray:
        """Return (H, W) uint8 class numbers. Only the box where any class has a chance is enlarged."""
        mask = np.zeros(item["source_shape"], dtype=np.uint8)
        left, top, width, height = cv2.boundingRect((scores[1:].max(0) > scores[0] - _MARGIN).view(np.uint8))
        if not width:
            return mask
        zoom = np.divide(mask.shape, scores.shape[1:])
        start = ((np.array([top, left]) - 1) * zoom).clip(0).astype(int)
        stop = np.ceil((np.array([top + height, left + width]) + 1) * zoom).clip(0, mask.shape).astype(int)
        row, column = (start + 0.5) / zoom - 0.5
        back = np.array([[1 / zoom[1], 0, column], [0, 1 / zoom[0], row]])
        flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (stop - start).tolist()
        logits = [cv2.warpAffine(own, back, size[::-1], None, flags, cv2.BORDER_REPLICATE) for own in scores]
        box = _classes(_run(self._rest, item, torch.from_numpy(np.stack(logits))), size)
        mask[start[0] : stop[0], start[1] : stop[1]] = box
        return mask


def _run(transform: Transform, item: Prepared, logits: torch.Tensor) -> torch.Tensor:
    try:
        with TRANSFORMING:
            return transform({**item, "pred": MetaTensor(logits)})["pred"].as_subclass(torch.Tensor)
    except RuntimeError as error:
        raise UserError(f"The config's postprocessing failed. {root_cause(error)}") from error


def _classes(mask: torch.Tensor, shape: Sequence[int]) -> np.ndarray:
    if mask.shape != (1, *shape):
        raise UserError(
            f"The postprocessing must give class numbers of shape {(1, *shape)}, "
            f"not {tuple(mask.shape)}. Keep its ToSourceGridd and SureRegionsd."
        )
    return mask[0].to(torch.uint8).numpy()
