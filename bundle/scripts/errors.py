"""Errors that end a command with a message in place of a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_DETAIL_LENGTH = 160


class UserError(Exception):
    """A fault that the user can mend. Its message gives the cause and the remedy."""


class FileError(UserError):
    """One input file cannot be used. The others may still be."""

    def __init__(self, name: object, cause: str) -> None:
        super().__init__(f"{name}: {cause}")
        self.name, self.cause = name, cause

    def __reduce__(self) -> tuple[type, tuple[object, str]]:
        return FileError, (self.name, self.cause)


class StaleError(UserError):
    """What a person was looking at has changed since, so their decision was not recorded."""


class StopRequestedError(Exception):
    """A signal ended the work, which has been saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.exit_status = 128 + signal_number


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn whatever a format's library raises on a damaged file into a `FileError`."""
    try:
        yield
    except FileError:
        raise
    except UserError as error:
        raise FileError(name, str(error)) from None
    except Exception as error:
        raise FileError(name, f"it cannot be read{_why(error)}") from error


def _why(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return ", as it does not fit in memory. Export it in parts."
    if getattr(error, "strerror", None):
        return f" ({error.strerror}). Export or copy it again."  # type: ignore[attr-defined]
    return f", as it is damaged or breaks its format's rules{detail(error)}. Export or copy it again."


def detail(error: BaseException) -> str:
    """Return a library's words in brackets, to follow ours. Those on its inner workings are left out."""
    *_, root = causes(error)
    words = str(root).strip().partition("\n")[0][:_DETAIL_LENGTH].rstrip(".:")
    return f" ({words})" if words and not isinstance(root, TypeError | IndexError | RecursionError) else ""


def check_share(name: str, value: float) -> None:
    """Refuse a component's argument that is not a share of a whole."""
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must lie between 0 and 1, not {value}")


def bullets(items: Iterable[object], *, limit: int = 20) -> str:
    """Format items as indented lines for the end of a message."""
    lines = [f"\n  {item}" for item in items]
    return "".join(lines[:limit]) + (f"\n  and {len(lines) - limit} more" if len(lines) > limit else "")


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """Walk from an error to its root cause; MONAI wraps whatever a component or transform raises."""
    while error is not None:
        yield error
        error = error.__cause__


def root_cause(error: BaseException) -> str:
    """Describe the innermost cause of an error in one line."""
    *_, root = causes(error)
    return f"{type(root).__name__}: {str(root).strip().partition(chr(10))[0]}"
