"""The one path from a scan to its result, shared by validation, evaluation, inference and the registry."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, groupby, islice
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.inferers import Inferer
from torch import nn

from ..errors import FileError, UserError, root_cause
from ..formats.kinds import ScanSource, open_scan
from ..formats.masks import PackedMask
from ..formats.scan import Scan
from ..hardware import upload
from ..model.backend import Backend, Outputs
from ..model.stored import StoredModel
from ..transforms.loading import Prepared, Transform, prepare
from .flags import Reviewer, confidence_of, touches_edge
from .result import FrameResult, ScanResult
from .threads import in_threads

_BATCH_SIZES = {"cpu": 4, "cuda": 32}
_TRANSFORMING = threading.Lock()  # To invert a transform, MONAI changes its settings for a while.


@dataclass(frozen=True, eq=False)
class PreparedScan:
    """A scan, the indices of the frames to examine, and the network's input for each."""

    scan: Scan
    indices: Sequence[int]
    items: Iterable[Prepared]

    @classmethod
    def of(cls, scan: Scan, preprocessing: Transform, indices: Sequence[int] | None = None) -> "PreparedScan":
        """Decode and preprocess all or some frames, each when it is asked for, and once."""

        def prepared(frame: np.ndarray) -> Prepared:
            with _TRANSFORMING:
                return prepare(preprocessing, frame)

        return cls(
            scan, range(scan.count) if indices is None else indices, map(prepared, scan.frames(indices))
        )

    def kept(self) -> "PreparedScan":
        """Return it with all its items in memory, to be examined again and again."""
        return replace(self, items=list(self.items))


@dataclass(frozen=True, kw_only=True)
class Predictor:
    """A network between its MONAI transforms. Several threads may use it at once.

    It keeps the weights that the network has at the first image.

    Attributes:
        classes: The name of each class, the background first.
        model_key: Tells the model, with its transforms, from any other.
        reviewer: Decides the outcome, and raises the review flags.
        batch_size: Images in one pass. By default 4 on a CPU and 32 on a GPU.
        amp: Compute the network in bfloat16, which moves a few pixels of a mask.
        threaded: Run batches in threads of their own. That is for commands; see `in_threads`.
    """

    preprocessing: Transform
    network: nn.Module
    inferer: Inferer
    postprocessing: Transform
    device: torch.device
    classes: Sequence[str] = ()
    model_key: str = ""
    reviewer: Reviewer = field(default_factory=Reviewer)
    batch_size: int | None = None
    amp: bool = False
    threaded: bool = False

    @classmethod
    def of(cls, model: StoredModel, device: torch.device, **settings: Any) -> "Predictor":
        """Build a stored model. `settings` are the last three attributes."""
        parts, reviewer = model.build(), Reviewer.stored(model.metadata["review"])
        parts["network"] = parts.pop("network_def")
        return cls(
            **parts, device=device, classes=model.classes, model_key=model.key, reviewer=reviewer, **settings
        )

    def examine(self, source: ScanSource) -> ScanResult:
        """Return the masks, measurements and flags of a scan, or of anything that `open_scan` takes."""
        scan = open_scan(source)
        scan.id  # Its file may be gone by the time that the result needs this.  # noqa: B018
        (result,) = self.examine_all([PreparedScan.of(scan, self.preprocessing)])
        return result

    def segment(self, source: ScanSource) -> np.ndarray:
        """Return only the (H, W) uint8 class numbers of a still, or (frames, H, W) of any other scan."""
        masks = self.examine(source).masks
        return masks[0] if len(masks) == 1 else masks

    def examine_all(
        self, scans: Iterable[PreparedScan], on_error: Callable[[Scan, FileError], None] | None = None
    ) -> Iterator[ScanResult]:
        """Yield each scan's result in order. Batches span scans, and are read only as needed.

        With `on_error`, a scan whose frames cannot all be read goes there, and gives no result.
        """

        def items() -> Iterator[Prepared]:
            for prepared in scans:
                try:
                    for index, item in zip(prepared.indices, prepared.items, strict=True):
                        yield item | {"scan": prepared, "index": index}
                except FileError as error:
                    if on_error is None:
                        raise
                    on_error(prepared.scan, error)

        for prepared, pairs in groupby(self.outputs(items()), lambda pair: pair[0]["scan"]):
            frames = [self._frame_result(prepared.scan, item, outputs) for item, outputs in pairs]
            if len(frames) == len(prepared.indices):
                yield ScanResult(
                    scan=prepared.scan,
                    frames=frames,
                    classes=self.classes,
                    model_key=self.model_key,
                    can_rule_out=self.reviewer.limits is not None,
                )

    def outputs(self, items: Iterable[Prepared]) -> Iterator[tuple[Prepared, Outputs]]:
        """Yield each preprocessed image with its own outputs, on the CPU."""
        self.backend  # It is built before the threads start.  # noqa: B018
        run, batches = self._run, self._batches(items)
        return chain.from_iterable(
            in_threads(run, batches, self.device) if self.threaded else map(run, batches)
        )

    @cached_property
    def backend(self) -> Backend:
        """The network inside its inferer, on the device."""
        return Backend(self.network, self.inferer).to(self.device)

    def _batches(self, items: Iterable[Prepared]) -> Iterator[list[Prepared]]:
        for _, same_size in groupby(items, key=lambda item: item["image"].shape):
            while batch := list(islice(same_size, self.batch_size or _BATCH_SIZES[self.device.type])):
                yield batch

    @torch.no_grad()
    def run(self, images: torch.Tensor) -> Outputs:
        """Return the outputs for one preprocessed (B, C, H, W) batch, on the CPU."""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.amp):
            outputs = self.backend.outputs(upload(images, self.device))
        return {name: value.float().contiguous().cpu() for name, value in outputs.items()}

    def _run(self, batch: list[Prepared]) -> list[tuple[Prepared, Outputs]]:
        outputs = self.run(torch.stack([item["image"].as_tensor() for item in batch]))
        return [(item, {name: value[n] for name, value in outputs.items()}) for n, item in enumerate(batch)]

    def _frame_result(self, scan: Scan, item: Prepared, outputs: Outputs) -> FrameResult:
        logits, presence, reviewer = outputs["pred"], outputs["presence"].item(), self.reviewer
        mask, confidence = self._restore(item, logits), confidence_of(logits[None]).item()
        at_edge = bool(mask.any()) and touches_edge(item["image"].as_tensor(), logits)
        flags = reviewer.flags(confidence=confidence, features=outputs["features"].numpy(), at_edge=at_edge)
        outcome = reviewer.outcome(presence=presence, flags=flags, is_marked=bool(mask.any()))
        if outcome == "none" and mask.any():  # The network draws its best guess on any tissue.
            mask, confidence, flags = np.zeros_like(mask), 1 - presence, []
        return FrameResult(
            scan=scan,
            index=item["index"],
            packed=PackedMask(mask),
            confidence=confidence,
            presence=presence,
            outcome=outcome,
            flags=flags,
        )

    def _restore(self, item: Prepared, logits: torch.Tensor) -> np.ndarray:
        try:
            with _TRANSFORMING:
                mask = self.postprocessing({**item, "pred": MetaTensor(logits)})["pred"]
        except RuntimeError as error:
            raise UserError(f"The config's postprocessing failed. {root_cause(error)}") from error
        if mask.shape != (1, *item["source_shape"]):
            raise UserError(
                f"The postprocessing must give class numbers of shape {(1, *item['source_shape'])}, "
                f"not {tuple(mask.shape)}. Keep its ToSourceGridd and SureRegionsd."
            )
        return mask[0].as_subclass(torch.Tensor).to(torch.uint8).numpy()
