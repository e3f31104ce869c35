"""The events that the trainer adds to Ignite's and MONAI's."""

from ignite.engine import EventEnum


class StepEvents(EventEnum):
    """Where a method's handlers attach. MONAI's `MODEL_COMPLETED` follows the last update of a step."""

    STAGE_STARTED = "stage_started"
    """Before a stage's first step, but not when a run resumes inside it."""

    BATCH_READY = "batch_ready"
    """The augmented batch is on the device; handlers may add tensors to `state.batch`."""
