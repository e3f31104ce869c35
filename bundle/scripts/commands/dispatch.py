"""Carrying out a request, however it was made."""

import logging.config
import os
import warnings
from importlib import import_module
from pathlib import Path

import torch

from .. import ranks
from ..config.request import Request
from ..errors import UserError, causes
from ..files import BUNDLE_ROOT
from ..hardware import reuse_freed_memory

LOGGING = str(BUNDLE_ROOT / "configs/logging.conf")


def run(request: Request) -> Path:
    """Call the workflow's runner, and return its output folder."""
    try:
        return ranks.lead(lambda: import_module(f".{request.workflow.name}", __package__).run(request))
    except (RuntimeError, UserError) as error:  # MONAI wraps whatever a component raises.
        if not any(isinstance(cause, torch.OutOfMemoryError) for cause in causes(error)):
            raise
        raise UserError(
            "The GPU ran out of memory. Free it, lower the batch sizes, or use --device cpu."
        ) from error


def set_up_process(*, with_logging: bool = True) -> None:
    """Change what only a command line may, since it holds for the whole process."""
    os.environ.setdefault("MLFLOW_CONFIGURE_LOGGING", "false")  # Its import would undo our settings.
    if with_logging:
        logging.config.fileConfig(LOGGING, disable_existing_loggers=False)
        logging.raiseExceptions = False  # A closed pipe, as after `| head`, is worth no traceback.
    # These warn of quirks in a file that they still read, or of their own workings.
    warnings.filterwarnings(
        "ignore", module=r"pydicom|highdicom|nibabel|nrrd|PIL|torch|onnx|multiprocessing|copyreg"
    )
    warnings.filterwarnings("ignore", category=torch.jit.TracerWarning)
    reuse_freed_memory()
