"""The one path from a scan to its result, shared by validation, evaluation, inference and the registry."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, groupby, islice, starmap
from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer
from torch import nn

from ..errors import FileError
from ..formats.kinds import ScanSource, open_scan
from ..formats.scan import Scan
from ..hardware import upload
from ..model.backend import Backend, Outputs
from ..model.stored import StoredModel
from ..transforms.loading import Prepared, Transform, prepare
from .confirming import confirmed
from .flags import Reviewer
from .frame_result import FrameResult
from .judging import Judge
from .key_frames import Glance, key_frames
from .restoring import TRANSFORMING, Restorer
from .result import ScanResult
from .threads import in_threads

_BATCH_SIZES = {"cpu": 4, "cuda": 32}


@dataclass(frozen=True, eq=False)
class PreparedScan:
    """A scan, the indices of the frames to give results for, and the network's inputs.

    Those are the same frames or, if it `is_steadied`, the key frames of the whole cine.
    """

    scan: Scan
    indices: Sequence[int]
    items: Iterable[Prepared]
    is_steadied: bool = False

    @classmethod
    def of(
        cls,
        scan: Scan,
        preprocessing: Transform,
        indices: Sequence[int] | None = None,
        *,
        steady: bool = False,
    ) -> PreparedScan:
        """Decode and preprocess frames, each when it is asked for, and once. `steady` concerns only cines."""

        def prepared(frame: np.ndarray, index: int, glances: Sequence[Glance] = ()) -> Prepared:
            with TRANSFORMING:
                return prepare(preprocessing, frame) | {"index": index, "glances": glances}

        wanted = range(scan.count) if indices is None else indices
        if not (steady and scan.is_cine):
            return cls(scan, wanted, map(prepared, scan.frames(indices), wanted, strict=False))
        keys = key_frames(scan.frames(), scan.count)
        return cls(
            scan, wanted, (prepared(frame, own[-1].index, own) for frame, own in keys), is_steadied=True
        )

    def kept(self) -> PreparedScan:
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
        frame_by_frame: Take each frame of a cine for a still.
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
    frame_by_frame: bool = False
    threaded: bool = False

    @classmethod
    def of(cls, model: StoredModel, device: torch.device, **settings: Any) -> Predictor:
        """Build a stored model. `settings` are the last four attributes."""
        parts, reviewer = model.build(), Reviewer.stored(model.metadata["review"])
        parts["network"] = parts.pop("network_def")
        return cls(
            **parts, device=device, classes=model.classes, model_key=model.key, reviewer=reviewer, **settings
        )

    def examine(self, source: ScanSource) -> ScanResult:
        """Return the masks, measurements and flags of a scan, or of anything that `open_scan` takes."""
        scan = open_scan(source)
        scan.id  # Its file may be gone by the time that the result needs this.  # noqa: B018
        (result,) = self.examine_all([self.prepare(scan)])
        return result

    def segment(self, source: ScanSource) -> np.ndarray:
        """Return only the (H, W) uint8 class numbers of a still, or (frames, H, W) of any other scan."""
        masks = self.examine(source).masks
        return masks[0] if len(masks) == 1 else masks

    def prepare(self, scan: Scan, indices: Sequence[int] | None = None) -> PreparedScan:
        """Return a scan as `examine_all` takes it, for results on all or some of its frames."""
        steady = self._restorer.has_scores and not self.frame_by_frame
        return PreparedScan.of(scan, self.preprocessing, indices, steady=steady)

    def examine_all(
        self, scans: Iterable[PreparedScan], on_error: Callable[[Scan, FileError], None] | None = None
    ) -> Iterator[ScanResult]:
        """Yield each scan's result in order. Batches span scans, and are read only as needed.

        With `on_error`, a scan whose frames cannot all be read goes there, and gives no result.
        """

        def items() -> Iterator[Prepared]:
            for prepared in scans:
                try:
                    yield from (item | {"scan": prepared} for item in prepared.items)
                except FileError as error:
                    if on_error is None:
                        raise
                    on_error(prepared.scan, error)

        for prepared, pairs in groupby(self.outputs(items()), lambda pair: pair[0]["scan"]):
            frames = self._frames(prepared, pairs)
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

    @cached_property
    def _restorer(self) -> Restorer:
        return Restorer(self.postprocessing)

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

    def _frames(self, prepared: PreparedScan, pairs: Iterable[tuple[Prepared, Outputs]]) -> list[FrameResult]:
        judge = Judge(prepared.scan, self._restorer, self.reviewer)
        if not prepared.is_steadied:
            return list(starmap(judge.still, pairs))
        if len(frames := list(judge.cine(pairs))) < prepared.scan.count:
            return []
        frames = confirmed(frames, may_withhold=self.reviewer.limits is not None)
        return [frames[index] for index in prepared.indices]
