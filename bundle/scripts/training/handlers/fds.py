"""Makes the frequency domain switch views of each step."""

from ...errors import check_share
from ...ops.fds import switch_amplitudes
from ..events import StepEvents
from ..trainer import MethodTrainer


class FDSHandler:
    """Adds `image_fds` and `unlabeled_fds` to every batch that has unlabelled images.

    Args:
        ratio: The width of the traded band, as a share of the spectrum's.
    """

    def __init__(self, *, ratio: float = 0.0175) -> None:
        check_share("ratio", ratio)
        self.ratio = ratio

    def attach(self, engine: MethodTrainer) -> None:
        engine.add_event_handler(StepEvents.BATCH_READY, self)

    def __call__(self, engine: MethodTrainer) -> None:
        batch = engine.state.batch
        if "unlabeled" in batch:
            views = switch_amplitudes(batch["image"], batch["unlabeled"], ratio=self.ratio)
            batch["image_fds"], batch["unlabeled_fds"] = views
