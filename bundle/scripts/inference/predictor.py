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
from monai.inferers import Inferer
from torch import nn

from ..data.samples import Prepared, Transform, prepare
from ..errors import UserError, causes, root_cause
from ..formats.grey import as_frame
from ..formats.kinds import open_scan
from ..hardware import upload
from ..networks.modes import evaluating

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
        masks = list(self.predict(prepare(self.preprocessing, frame) for frame in frames))
        return masks[0] if len(masks) == 1 else np.stack(masks)

    def predict(self, items: Iterable[Prepared]) -> Iterator[np.ndarray]:
        """Yield the mask of each preprocessed image, on its source's grid. Items are read as needed."""
        for _, same_size in groupby(items, key=lambda item: item["image"].shape):
            while batch := list(islice(same_size, _BATCH_SIZES[self.device.type])):
                yield from map(self._restore, batch, self._logits(batch))

    @torch.no_grad()
    def _logits(self, batch: list[Prepared]) -> torch.Tensor:
        images = upload(torch.stack([item["image"].as_tensor() for item in batch]), self.device)
        with evaluating(self.network):
            return self.inferer(images, self.network).contiguous()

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
