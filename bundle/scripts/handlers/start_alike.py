"""Starts a second student from the first."""

from ..engine.events import StepEvents
from ..engine.trainer import MethodTrainer


class StartAlikeHandler:
    """Copies the method's `network` into its `peer` at the start of each stage."""

    def attach(self, engine: MethodTrainer) -> None:
        engine.add_event_handler(StepEvents.STAGE_STARTED, self)

    def __call__(self, engine: MethodTrainer) -> None:
        engine.method.get_submodule("peer").load_state_dict(engine.method.network.state_dict())
