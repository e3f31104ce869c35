"""The one path from pixels to a mask, shared by validation, evaluation, inference and the registry."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice
from os import PathLike
from pathlib import Path

import numpy as np
import numpy.typing as npt
import torch
from monai.data import MetaTensor
from monai.inferers import Inferer, SlidingWindowInferer
from torch import nn

from ..data.samples import Prepared, Transform, prepare
from ..errors import UserError, causes, root_cause
from ..formats.grey import as_frame
from ..formats.kinds import open_scan
from ..hardware import upload
from ..networks.modes import evaluating
from .features import recording_features
from .prediction import Prediction, confidence_of, touches_edge

_BATCH_SIZES = {"cpu": 4, "cuda": 32}


@dataclass(frozen=True, kw_only=True)
class Predictor:
    """A network between its MONAI transforms. It adds batching and nothing that changes a mask."""

    preprocessing: Transform
    network: nn.Module
    inferer: Inferer
    postprocessing: Transform
    device: torch.device

    def __post_init__(self) -> None:
        self.network.to(self.device)

    def with_network(self, network: nn.Module) -> "Predictor":
        """Return the same path around another network."""
        return replace(self, network=network)

    def segment(self, image: str | PathLike[str] | npt.ArrayLike) -> np.ndarray:
        """Return the (H, W) uint8 class numbers of an image file, or of (H, W) or (H, W, 3 or 4) pixels.

        A cine or a sweep gives (frames, H, W).
        """
        frames = open_scan(Path(image)).frames() if isinstance(image, str | PathLike) else [as_frame(image)]
        masks = [found.mask for found in self.predict(prepare(self.preprocessing, frame) for frame in frames)]
        return masks[0] if len(masks) == 1 else np.stack(masks)

    def predict(self, items: Iterable[Prepared]) -> Iterator[Prediction]:
        """Yield the prediction for each preprocessed image. Items are read as needed."""
        for _, same_size in groupby(items, key=lambda item: item["image"].shape):
            while batch := list(islice(same_size, _BATCH_SIZES[self.device.type])):
                logits, features = self.look(torch.stack([item["image"].as_tensor() for item in batch]))
                confidences = confidence_of(logits).tolist()
                for index, item in enumerate(batch):
                    mask = self._restore(item, logits[index])
                    yield Prediction(
                        mask=mask,
                        confidence=confidences[index],
                        features=features[index],
                        touches_edge=bool(mask.any())
                        and touches_edge(item["image"].as_tensor(), logits[index]),
                    )

    @torch.no_grad()
    def look(self, images: torch.Tensor) -> tuple[torch.Tensor, np.ndarray]:
        """Return the logits and the (B, channels) features of (B, C, H, W) preprocessed images."""
        images = upload(images, self.device)
        with evaluating(self.network), recording_features(self.network) as passes:
            logits = self.inferer(images, self.network).contiguous()
        if not passes or isinstance(self.inferer, SlidingWindowInferer):  # Its batches are not images.
            return logits, np.empty((len(images), 0))
        return logits, torch.stack(passes).mean(0).cpu().numpy()

    def _restore(self, item: Prepared, logits: torch.Tensor) -> np.ndarray:
        try:
            mask = self.postprocessing({**item, "pred": MetaTensor(logits)})["pred"]
        except RuntimeError as error:
            if isinstance(root := list(causes(error))[-1], torch.OutOfMemoryError):
                raise root from None
            raise UserError(f"The config's postprocessing failed. {root_cause(error)}") from error
        if mask.shape != (1, *item["source_shape"]):
            raise UserError(
                f"The postprocessing must give class numbers of shape {(1, *item['source_shape'])}, "
                f"not {tuple(mask.shape)}. Keep its ToSourceGridd and SureRegionsd."
            )
        return mask[0].as_subclass(torch.Tensor).to("cpu", torch.uint8).numpy()
