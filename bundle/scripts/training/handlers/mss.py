"""Draws the multiscale switch mask of each step."""

from ...hardware import upload
from ...ops.mss import draw_base_mask
from ..events import StepEvents
from ..trainer import MethodTrainer


class MSSHandler:
    """Adds `base` to the batch: one (H, W) mask for all images, False inside the patches.

    Args:
        coarse_patches: How many large patches to draw.
        coarse_side: Their side, as a share of the image's.
        fine_patches: How many small patches to draw.
        fine_side: Their side, as a share of the image's.
        probability: The share of steps that have patches at all.
    """

    def __init__(
        self,
        *,
        coarse_patches: int = 2,
        coarse_side: float = 0.5,
        fine_patches: int = 2,
        fine_side: float = 0.125,
        probability: float = 1.0,
    ) -> None:
        if not (0 < coarse_side <= 1 and 0 < fine_side <= 1):
            raise ValueError(
                f"patch sides are shares of the image, in (0, 1], not {coarse_side} and {fine_side}"
            )
        self.sides = [coarse_side] * coarse_patches + [fine_side] * fine_patches
        self.probability = probability

    def attach(self, engine: MethodTrainer) -> None:
        engine.add_event_handler(StepEvents.BATCH_READY, self)

    def __call__(self, engine: MethodTrainer) -> None:
        image = engine.state.batch["image"]
        sides = self.sides if engine.rng("mss or not").random() < self.probability else []
        base = draw_base_mask(image.shape[-2:], sides, engine.rng("mss"))
        engine.state.batch["base"] = upload(base, image.device)
