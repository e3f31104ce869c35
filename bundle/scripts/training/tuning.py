"""Whether a run replays CUDA graphs and compiles its networks, where the user has not said."""

import torch

from .. import ranks
from ..errors import UserError
from .method import Method
from .replay import RECORDERS, Recorder

_STEPS_THAT_REPAY_COMPILING = 10_000
_COMPILED_VARIANTS = 64  # One block's code serves student and teacher, frozen or not, at several sizes.
_KNOWN_CODE = ("torch.nn.", f"{__name__.partition('.')[0]}.")


def choose_recorder(method: Method, device: torch.device, *, wanted: bool | None) -> Recorder | None:
    """Return what records the steps as CUDA graphs, or `None` to take them eagerly."""
    if wanted is None:
        wanted = _is_known_to_replay(method, device)
    if not wanted:
        return None
    if device.type not in RECORDERS:
        raise UserError("--cuda_graph needs a GPU. Leave it out; a run resumes without it too.")
    if not method.is_replayable:
        raise UserError(f"--cuda_graph cannot replay the step of {type(method).__name__}. Leave it out.")
    return RECORDERS[device.type]


def compile_if_due(method: Method, device: torch.device, *, wanted: bool | None, steps: int) -> None:
    """Compile a method that has this many steps left. Unasked, a node without a compiler trains eagerly."""
    if wanted is None and steps >= _STEPS_THAT_REPAY_COMPILING and _is_known_to_replay(method, device):
        torch._dynamo.config.suppress_errors = wanted = True
    if wanted:
        torch._dynamo.config.recompile_limit = _COMPILED_VARIANTS
        method.compile(dynamic=False)


def _is_known_to_replay(method: Method, device: torch.device) -> bool:
    """A graph would silently freeze whatever a user's own network or optimiser decides in Python."""
    return (
        device.type in RECORDERS
        and method.is_replayable
        and ranks.count() == 1
        and getattr(method.optimizer, "keywords", {}).get("fused", False)
        and all(type(module).__module__.startswith(_KNOWN_CODE) for module in method.modules())
    )
