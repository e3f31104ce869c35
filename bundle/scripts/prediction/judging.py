"""From the network's outputs on a scan to its frames' masks, outcomes and flags."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..formats.masks import PackedMask
from ..formats.scan import Scan
from ..model.backend import Outputs
from ..transforms.loading import Prepared
from .flags import Reviewer, confidence_of, touches_edge
from .frame_result import FrameResult
from .key_frames import Glance
from .restoring import Restorer
from .steadying import Estimate, steadied


@dataclass(frozen=True)
class Judge:
    """Gives the results of one scan's frames."""

    scan: Scan
    restorer: Restorer
    reviewer: Reviewer

    def still(self, item: Prepared, outputs: Outputs) -> FrameResult:
        """Judge a frame by itself."""
        mask, confidence = self.restorer.mask(item, outputs["pred"]), confidence_of(outputs["pred"][None])
        at_edge = partial(touches_edge, item["image"].as_tensor(), outputs["pred"])
        return self._result(
            item["index"], mask, outputs, outputs["presence"].item(), confidence.item(), at_edge
        )

    def cine(self, pairs: Iterable[tuple[Prepared, Outputs]]) -> Iterator[FrameResult]:
        """Judge every frame from the keys. Those between take the next key's `edge` and `unfamiliar`."""
        keys: deque[tuple[Prepared, Outputs, bool]] = deque()

        def estimates() -> Iterator[tuple[Estimate, Sequence[Glance]]]:
            for item, outputs in pairs:
                *between, own = item["glances"]
                logits, presence = outputs["pred"], outputs["presence"].item()
                keys.append((item, outputs, touches_edge(item["image"].as_tensor(), logits)))
                scores, confidence = self.restorer.scores(item, logits), confidence_of(logits[None]).item()
                yield Estimate(glance=own, scores=scores, presence=presence, confidence=confidence), between

        for estimate in steadied(estimates()):
            index, step = estimate.glance.index, estimate.glance.step
            frame = self.still(*keys[0][:2]) if estimate.is_alone else self._steady(estimate, *keys[0])
            moves = [] if step is None else [(step * self.scan.shape).round(1).tolist()]
            yield replace(frame, links=[(index - 1, down, across) for down, across in moves])
            if index == keys[0][0]["index"]:
                keys.popleft()

    def _steady(self, estimate: Estimate, item: Prepared, outputs: Outputs, at_edge: bool) -> FrameResult:
        index, presence, limits = estimate.glance.index, estimate.presence, self.reviewer.limits
        if limits and index == item["index"] and outputs["presence"] > max(limits):
            presence = max(presence, limits[0])  # No frame that would be found by itself is called normal.
        mask = self.restorer.mask_of_scores(item, estimate.scores)
        return self._result(index, mask, outputs, presence, estimate.confidence, lambda: at_edge)

    def _result(
        self,
        index: int,
        mask: np.ndarray,
        outputs: Outputs,
        presence: float,
        confidence: float,
        at_edge: Callable[[], bool],
    ) -> FrameResult:
        mask, confidence, outcome, flags = self.reviewer.judge(
            mask,
            presence=presence,
            confidence=confidence,
            features=outputs["features"].numpy(),
            at_edge=at_edge,
        )
        return FrameResult(
            scan=self.scan,
            index=index,
            packed=PackedMask(mask),
            confidence=confidence,
            presence=presence,
            outcome=outcome,
            flags=flags,
        )
