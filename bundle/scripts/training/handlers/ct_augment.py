"""3D-ViT's variant of CTAugment (after Berthelot et al., ICLR 2020)."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from ignite.engine import Events
from PIL import Image

from ... import randomness
from ...hardware import upload
from ...transforms.ct_operations import STRONG_OPERATIONS, bins_of, weak_operations
from ..events import StepEvents
from ..trainer import MethodTrainer

Policy = list[tuple[str, list[float]]]
"""Operations in order, each with its magnitudes."""

_DEPTHS = (((3, 4), (2, 4)), ((2, 4), (2, 4)), ((2, 2), (2, 2)))  # Weak and strong, in each third of a run.
_MIN_WEIGHT, _DECAY, _WORST_LOSS = 0.85, 0.99, 4


class CTAugmentHandler:
    """Gives the batch its weak view, and adds `unlabeled_strong`, a further change of that.

    One pair of policies serves all images for a pass over the outlined frames. Magnitudes under which
    the loss stays high are then drawn less, and at last not at all. The pictures are changed on the host.

    Args:
        relative_translation: See `weak_operations`.
    """

    def __init__(self, *, relative_translation: bool = False) -> None:
        self.weak = weak_operations(relative_translation=relative_translation)
        self.operations = self.weak | STRONG_OPERATIONS
        self.scores = {name: [[1.0] * count for count in bins_of(name)] for name in self.operations}
        self._losses: list[torch.Tensor] = []

    def attach(self, engine: MethodTrainer) -> None:
        frames = sum(len(file["image"]) for file in engine.batches.dataset.labeled)
        self._epoch_steps = max(1, frames // engine.batches.labeled_size)
        engine.add_event_handler(StepEvents.BATCH_READY, self)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._note_loss)

    def __call__(self, engine: MethodTrainer) -> None:
        batch, rng, (weak, strong) = engine.state.batch, engine.rng("cutout"), self._policies(engine)
        labels = [Image.fromarray(label).convert("P") for label in batch["label"].byte().cpu().numpy()]
        batch["label"] = upload(self._apply(weak, labels, rng), batch["label"].device).view(torch.int8).long()
        for name in ("image", "unlabeled"):
            batch[name] = self._changed(weak, batch[name], rng)
        batch["unlabeled_strong"] = self._changed(strong, batch["unlabeled"], rng)

    def draw(self, progress: float, rng: np.random.Generator) -> list[Policy]:
        """Return a weak and a strong policy, neither with one operation three times."""
        pools, limits = (list(self.weak), list(STRONG_OPERATIONS)), _DEPTHS[int(len(_DEPTHS) * progress)]
        depths = [rng.integers(low, high + 1) for low, high in limits]
        while True:
            drawn = [rng.choice(pool, depth).tolist() for pool, depth in zip(pools, depths, strict=True)]
            if all(max(Counter(names).values()) < 3 for names in drawn):
                return [
                    [(name, [_level(bins, rng) for bins in self.scores[name]]) for name in names]
                    for names in drawn
                ]

    def rate(self, policy: Policy, loss: float) -> None:
        """Move the scores of a policy's bins towards what its mean loss deserves."""
        deserved = min(1, max(0, 1 - loss / _WORST_LOSS))
        for name, levels in policy:
            for bins, level in zip(self.scores[name], levels, strict=True):
                index = int(level * len(bins))
                bins[index] = _DECAY * bins[index] + (1 - _DECAY) * deserved

    def _policies(self, engine: MethodTrainer) -> list[Policy]:
        first_step = engine.step - engine.step % self._epoch_steps
        return self.draw(
            first_step / engine.plan.steps, randomness.stream(engine.seed, "policies", first_step)
        )

    def _note_loss(self, engine: MethodTrainer) -> None:
        self._losses.append(engine.state.output["loss"].cpu())
        if len(self._losses) == self._epoch_steps:
            for policy in self._policies(engine):
                self.rate(policy, torch.stack(self._losses).mean().item())
            self._losses = []

    def _changed(self, policy: Policy, images: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
        black, white = images.min().clamp(max=0), images.max().clamp(min=1)
        pixels = (255 * (images - black) / (white - black)).round().byte().flatten(0, 1).cpu().numpy()
        changed = upload(self._apply(policy, list(map(Image.fromarray, pixels)), rng), images.device)
        return changed.view_as(images) / 255 * (white - black) + black

    def _apply(self, policy: Policy, pictures: list[Image.Image], rng: np.random.Generator) -> np.ndarray:
        for name, levels in policy:
            pictures = [self.operations[name](picture, levels, rng) for picture in pictures]
        return np.stack(list(map(np.asarray, pictures)))

    def state_dict(self) -> dict[str, Any]:
        return {"scores": self.scores, "losses": self._losses}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.scores, self._losses = state["scores"], state["losses"]


def _level(scores: list[float], rng: np.random.Generator) -> float:
    weights = np.add(scores, 0.01) / (max(scores) + 0.01)
    weights[weights < _MIN_WEIGHT] = 0
    return (rng.choice(len(scores), p=weights / weights.sum()) + rng.random()) / len(scores)
