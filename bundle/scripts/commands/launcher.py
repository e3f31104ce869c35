"""The `sonoswitch` command."""

import atexit
import gc
import io
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ... import __version__
from ..config.arguments import parse_arguments
from ..config.options import WORKFLOWS, find_workflow
from ..errors import StopRequestedError, UserError

_INTERRUPTED = 130
_UNUSED_BY_MONAI = ("matplotlib", "mlflow", "pandas", "sklearn", "transformers")


def main(words: Sequence[str] | None = None) -> None:
    """Run the workflow that a command line names."""
    name, *rest = (sys.argv[1:] if words is None else words) or ["--help"]
    if name in ("-h", "--help"):
        listing = "".join(f"\n  {workflow.name:12}{workflow.summary}" for workflow in WORKFLOWS.values())
        print(
            f"usage: sonoswitch <workflow> [options]\n{listing}\n\nFor options: sonoswitch <workflow> --help"
        )
        return
    if name == "--version":
        print(__version__)
        return
    with messages_for_errors():
        workflow = find_workflow(name)
        files, values = parse_arguments(workflow, rest)
        own_parts = files or re.search(r"_target_|\$|\.(ya?ml|json)\b", str(values), re.IGNORECASE)
        with _importing_quickly(() if own_parts else _UNUSED_BY_MONAI):
            from ..config.request import Request
            from .dispatch import run, set_up_process

        set_up_process()
        run(Request(workflow, files, values))


@contextmanager
def _importing_quickly(hidden: Sequence[str]) -> Iterator[None]:
    """MONAI imports every optional library that it finds. No packaged part uses these."""
    hidden = [name for name in hidden if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()  # A fifth of the time would go to searches for garbage.
    try:
        yield
    finally:
        freeze_imports()
        gc.enable()
        for name in hidden:
            del sys.modules[name]


def freeze_imports() -> None:
    """Spare each full collection of garbage a search through all of MONAI."""
    gc.freeze()
    if "triton" in sys.modules:  # At the exit, it would list each of its frozen objects as a leak.
        atexit.register(gc.unfreeze)


@contextmanager
def messages_for_errors() -> Iterator[None]:
    """End the process with one message for what is not a bug. `SystemExit` passes through MONAI unwrapped."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may be unable to spell a file's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except UserError as error:
        raise SystemExit(f"error: {error}") from None
    except OSError as error:
        cause = ": ".join(filter(None, [str(error.filename or ""), error.strerror])) or error
        raise SystemExit(f"error: {cause}. Once that is mended, the same command goes on.") from None
    except StopRequestedError as stop:
        print(stop, file=sys.stderr)
        raise SystemExit(stop.exit_status) from None
    except KeyboardInterrupt:
        print("Stopped. The same command finishes the work.", file=sys.stderr)
        raise SystemExit(_INTERRUPTED) from None
