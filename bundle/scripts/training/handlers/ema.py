"""Keeps the teacher a moving average of the student."""

import torch
from monai.engines import IterationEvents
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ...errors import check_share
from ..events import StepEvents
from ..trainer import MethodTrainer


class EMAHandler:
    """Updates the method's `teacher` from its `network` after each step (Switch, Eq. 1).

    The teacher starts as a copy. Ignite's handler of this name would alias the student's buffers.

    Args:
        decay: The share of itself that the teacher keeps per step.
        warm_up: Above 0, the decay at step t is at most t / (t + warm_up), so that the first weights fade.
        buffers: Average batch statistics too, as a teacher in eval mode needs.
        each_stage: Start from a copy again at every stage.
        student: The method's module to follow.
        teacher: The method's module that holds the average.
    """

    def __init__(
        self,
        *,
        decay: float = 0.99,
        warm_up: float = 0,
        buffers: bool = False,
        each_stage: bool = True,
        student: str = "network",
        teacher: str = "teacher",
    ) -> None:
        check_share("decay", decay)
        self.decay, self.warm_up, self.buffers, self.each_stage = decay, warm_up, buffers, each_stage
        self.names = student, teacher

    def attach(self, engine: MethodTrainer) -> None:
        self._student, self._teacher = map(engine.method.get_submodule, self.names)
        pairs = zip(self._teacher.parameters(), self._student.parameters(), strict=True)
        self._pairs: list[tuple[torch.Tensor, torch.Tensor]] = [
            pair for pair in pairs if pair[1].requires_grad
        ]
        if self.buffers:
            buffers = zip(self._teacher.buffers(), self._student.buffers(), strict=True)
            self._pairs += [pair for pair in buffers if pair[1].is_floating_point()]
        engine.add_event_handler(StepEvents.STAGE_STARTED, self._copy)
        engine.add_event_handler(IterationEvents.MODEL_COMPLETED, self)

    def _copy(self, engine: MethodTrainer) -> None:
        if self.each_stage or engine.step == 0:
            self._teacher.load_state_dict(self._student.state_dict())

    def __call__(self, engine: MethodTrainer) -> None:
        decay = min(self.decay, engine.step / (engine.step + self.warm_up)) if self.warm_up else self.decay
        if self._pairs:
            get_ema_multi_avg_fn(decay)(*zip(*self._pairs, strict=True), None)
