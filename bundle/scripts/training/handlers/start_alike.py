"""Starts a second student from the first."""

from monai.engines import IterationEvents

from ..events import StepEvents
from ..trainer import MethodTrainer


class StartAlikeHandler:
    """Keeps the method's `peer` a copy of its `network` until the unlabelled images come in."""

    def attach(self, engine: MethodTrainer) -> None:
        engine.add_event_handler(StepEvents.STAGE_STARTED, self._copy)
        engine.add_event_handler(IterationEvents.MODEL_COMPLETED, self._follow)

    def _follow(self, engine: MethodTrainer) -> None:
        if "unlabeled" not in engine.state.batch:  # Else validation might choose its random weights.
            self._copy(engine)

    def _copy(self, engine: MethodTrainer) -> None:
        engine.method.get_submodule("peer").load_state_dict(engine.method.network.state_dict())
