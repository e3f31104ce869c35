"""Has the teacher label the unlabelled images of each step."""

import math
from collections.abc import Sequence
from contextlib import nullcontext

import torch
import torch.nn.functional as F

from ...networks.modes import evaluating
from ...networks.passes import run_apart
from ...ops.losses import UNKNOWN, hard_labels, probabilities
from ...ops.regions import keep_largest_regions
from ..events import StepEvents
from ..replay import Tensors
from ..trainer import MethodTrainer


class PseudoLabelHandler:
    """Adds `pseudo_label`, the (B, H, W) classes that the method's `teacher` gives (Switch, Eq. 5 and 6).

    Args:
        largest_region: Keep only the largest region of each class.
        allow_empty: Believe the teacher when it finds nothing. Otherwise the image is `UNKNOWN`.
        train_mode_parts: Run the teacher in train mode on this many parts of the batch, each with
            batch statistics of its own. With 0, it runs once in eval mode.
        threshold: The probability, against the background's, from which a pixel is marked. Under a half,
            it offsets the habit of a model with few outlines to draw too tightly, which self-training feeds.
        zooms: The sizes at which the teacher sees the images, one to a step in turn.
        min_confidence: A pixel whose likeliest class has a lower probability is `UNKNOWN`.
        view: Ends the names of the images that it reads and the labels that it adds.
    """

    def __init__(
        self,
        *,
        largest_region: bool = True,
        allow_empty: bool = True,
        train_mode_parts: int = 0,
        threshold: float = 0.5,
        zooms: Sequence[float] = (1,),
        min_confidence: float = 0,
        view: str = "",
    ) -> None:
        if not 0 < threshold < 1:
            raise ValueError(f"threshold must lie between 0 and 1, not {threshold}")
        self.background_bias = math.log(threshold / (1 - threshold))
        self.zooms, self.min_confidence, self.view = zooms, min_confidence, view
        self.largest_region = largest_region
        self.allow_empty = allow_empty
        self.train_mode_parts = train_mode_parts

    def attach(self, engine: MethodTrainer) -> None:
        self._teacher, self._autocast = engine.method.get_submodule("teacher"), engine.autocast
        self._replayed = engine.replayed(self._label)
        engine.add_event_handler(StepEvents.BATCH_READY, self)

    def __call__(self, engine: MethodTrainer) -> None:
        batch = engine.state.batch
        if "unlabeled" in batch:
            images, zoom = batch[f"unlabeled{self.view}"], self.zooms[engine.step % len(self.zooms)]
            zoomed = images if zoom == 1 else F.interpolate(images, scale_factor=zoom, mode="bilinear")
            batch |= self._replayed({"images": images, "zoomed": zoomed})

    @torch.no_grad()
    def _label(self, views: Tensors) -> Tensors:
        images, zoomed, teacher = views["images"], views["zoomed"], self._teacher
        with self._autocast(), nullcontext() if self.train_mode_parts else evaluating(teacher):
            logits = torch.cat([*run_apart(teacher, zoomed.chunk(self.train_mode_parts or 1))])
        if zoomed.shape != images.shape:
            logits = F.interpolate(logits, size=images.shape[-2:], mode="bilinear")
        logits[:, 0] += self.background_bias
        labels = hard_labels(logits)
        if self.largest_region:
            labels = keep_largest_regions(labels, logits.shape[1])
        if not self.allow_empty:
            labels = torch.where(labels.amax((1, 2), keepdim=True) > 0, labels, UNKNOWN)
        if self.min_confidence:
            labels = torch.where(probabilities(logits).amax(1) >= self.min_confidence, labels, UNKNOWN)
        return {f"pseudo_label{self.view}": labels}
