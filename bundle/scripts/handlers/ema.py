"""Keeps the teacher a moving average of the student."""

import torch
from monai.engines import IterationEvents

from ..engine.events import StepEvents
from ..engine.trainer import MethodTrainer


class EMAHandler:
    """Updates the method's `teacher` from its `network` after each step (Switch, Eq. 1).

    The teacher starts each stage as a copy. Only parameters are averaged: it runs in train mode, so
    its buffers are its own. Ignite's handler of this name would alias the student's.

    Args:
        decay: The share of itself that the teacher keeps per step.
    """

    def __init__(self, *, decay: float = 0.99) -> None:
        if not 0 <= decay <= 1:
            raise ValueError(f"decay must lie between 0 and 1, not {decay}")
        self.decay = decay

    def attach(self, engine: MethodTrainer) -> None:
        self._student, self._teacher = engine.method.network, engine.method.get_submodule("teacher")
        engine.add_event_handler(StepEvents.STAGE_STARTED, self._copy)
        engine.add_event_handler(IterationEvents.MODEL_COMPLETED, self._average)

    def _copy(self) -> None:
        self._teacher.load_state_dict(self._student.state_dict())

    @torch.no_grad()
    def _average(self) -> None:
        average = torch.optim.swa_utils.get_ema_multi_avg_fn(self.decay)
        average(list(self._teacher.parameters()), list(self._student.parameters()), None)
