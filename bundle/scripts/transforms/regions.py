"""The last step of a model's postprocessing: from class scores to the regions that it believes."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import MapTransform
from scipy import ndimage


class SureRegionsd(MapTransform):
    """Turns (C, H, W) logits into (1, H, W) class numbers, leaving out regions that the network doubts.

    A blank `image` always gives an empty mask.

    Args:
        keys: The logits.
        min_confidence: The mean probability of its class that a connected region needs.
        keep_best: Keep each class's weightiest region whatever its confidence. That is right where the
            outlines show a lesion in every image.
    """

    def __init__(self, keys: str, *, min_confidence: float = 0.0, keep_best: bool = True) -> None:
        super().__init__(keys)
        self.min_confidence, self.keep_best = min_confidence, keep_best

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        image, result = data["image"].as_tensor(), dict(data)
        for key in self.key_iterator(result):
            logits = data[key].as_tensor().detach().cpu()
            classes = np.zeros(logits.shape[1:], dtype=np.uint8)
            is_marked = (logits[1:].amax(0) > logits[0]).numpy()
            if is_marked.any() and image.min() < image.max():
                rows, columns = (np.flatnonzero(is_marked.any(axis)) for axis in (1, 0))
                box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
                classes[box] = self._classes(logits[:, *box].softmax(0).numpy())
            result[key] = MetaTensor(torch.from_numpy(classes)[None].float(), meta=data[key].meta)
        return result

    def _classes(self, probabilities: np.ndarray) -> np.ndarray:
        confidence = probabilities.max(0)
        classes = np.zeros(confidence.shape, dtype=np.uint8)
        for number in reversed(range(len(probabilities))):
            np.putmask(classes, probabilities[number] == confidence, number)  # `argmax` takes far longer.
        for number in range(1, classes.max() + 1) if self.min_confidence else ():
            classes[self._doubted(classes == number, confidence)] = 0
        return classes

    def _doubted(self, mask: np.ndarray, confidence: np.ndarray) -> np.ndarray:
        regions, _ = ndimage.label(mask, np.ones((3, 3)))
        weights = np.bincount(regions[mask], confidence[mask], minlength=1)
        doubted = weights < self.min_confidence * np.bincount(regions[mask], minlength=1)
        doubted[weights.argmax()] &= not self.keep_best
        return doubted[regions]
