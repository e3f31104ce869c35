"""The one path from pixels to a mask, shared by validation, evaluation, inference and the registry."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, groupby, islice
from os import PathLike
from pathlib import Path

import numpy as np
import numpy.typing as npt
import torch
from monai.data import MetaTensor
from monai.inferers import Inferer
from torch import nn

from ..data.samples import Prepared, Transform, prepare
from ..errors import UserError, root_cause
from ..formats.grey import as_frame
from ..formats.kinds import open_scan
from ..hardware import upload
from .frozen import FrozenNetwork
from .lanes import in_lanes
from .prediction import Prediction, confidence_of, touches_edge

_BATCH_SIZES = {"cpu": 4, "cuda": 32}


@dataclass(frozen=True, kw_only=True)
class Predictor:
    """A network between its MONAI transforms. It uses the weights that the network has at the first image.

    Attributes:
        batch_size: Images in one pass. By default 4 on a CPU and 32 on a GPU.
        amp: Compute the network in bfloat16, which moves a few pixels of a mask.
    """

    preprocessing: Transform
    network: nn.Module
    inferer: Inferer
    postprocessing: Transform
    device: torch.device
    batch_size: int | None = None
    amp: bool = False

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
        for item, logits, features in self.look_at(items):
            mask = self._restore(item, logits)
            yield Prediction(
                mask=mask,
                confidence=confidence_of(logits[None]).item(),
                features=features,
                touches_edge=bool(mask.any()) and touches_edge(item["image"].as_tensor(), logits),
            )

    def look_at(self, items: Iterable[Prepared]) -> Iterator[tuple[Prepared, torch.Tensor, np.ndarray]]:
        """Yield each preprocessed image with its (C, H, W) logits, on the CPU, and its features."""
        look = partial(self._look, self._frozen)
        return chain.from_iterable(in_lanes(look, self._batches(items), self.device))

    @cached_property
    def _frozen(self) -> FrozenNetwork:
        return FrozenNetwork(self.network)

    def _batches(self, items: Iterable[Prepared]) -> Iterator[list[Prepared]]:
        for _, same_size in groupby(items, key=lambda item: item["image"].shape):
            while batch := list(islice(same_size, self.batch_size or _BATCH_SIZES[self.device.type])):
                yield batch

    def _look(
        self, network: FrozenNetwork, batch: list[Prepared]
    ) -> Iterator[tuple[Prepared, torch.Tensor, np.ndarray]]:
        images = upload(torch.stack([item["image"].as_tensor() for item in batch]), self.device)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.amp):
            logits, features = network(images, self.inferer)
        return zip(batch, logits.float().contiguous().cpu(), features.cpu().numpy(), strict=True)

    def _restore(self, item: Prepared, logits: torch.Tensor) -> np.ndarray:
        try:
            mask = self.postprocessing({**item, "pred": MetaTensor(logits)})["pred"]
        except RuntimeError as error:
            raise UserError(f"The config's postprocessing failed. {root_cause(error)}") from error
        if mask.shape != (1, *item["source_shape"]):
            raise UserError(
                f"The postprocessing must give class numbers of shape {(1, *item['source_shape'])}, "
                f"not {tuple(mask.shape)}. Keep its ToSourceGridd and SureRegionsd."
            )
        return mask[0].as_subclass(torch.Tensor).to(torch.uint8).numpy()
