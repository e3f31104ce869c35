"""The two ways to a faster step that a run may ask for: CUDA graphs, and compiled networks."""

import torch

from ..errors import UserError
from .method import Method
from .replay import RECORDERS, Recorder

_COMPILED_VARIANTS = 64  # One block's code serves student and teacher, frozen or not, at several sizes.


def choose_recorder(method: Method, device: torch.device) -> Recorder:
    """Return what records the method's steps as CUDA graphs, or raise `UserError`."""
    if device.type not in RECORDERS:
        raise UserError("--cuda_graph needs a GPU. Leave it out; a run resumes without it too.")
    if not method.is_replayable:
        raise UserError(f"--cuda_graph cannot replay the step of {type(method).__name__}. Leave it out.")
    return RECORDERS[device.type]


def compile_networks(method: Method) -> None:
    """Pass the method's networks through `torch.compile`."""
    torch._dynamo.config.recompile_limit = _COMPILED_VARIANTS
    method.compile(dynamic=False)
