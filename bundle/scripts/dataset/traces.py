"""What a model keeps to know its own patients and pictures again, though it can name and show none.

A picture leaves 256 signs of random sums of its pattern. A patient leaves a salted checksum, cut so short
that about one in 4,000 of all possible identifiers fits the list: trying them all singles nobody out.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from ..formats.scan import spread
from .cases import ROLES, Case

Traces = Mapping[str, Any]
"""One run's `salt` and `bits`, and its `patients` and `sketches` by role."""

_SKETCH_BITS, _FRAMES = 256, 3
_SAME_SKETCH = 0.56  # What patterns that correlate at 0.77 share. Unrelated ones share 0, give or take 0.06.
_SPARE_BITS = 12
_BLOCK = 1024


def sketches_of(patterns: np.ndarray) -> list[str]:
    """Return the sketches of a few of a file's (N, D) patterns. A blank frame has none."""
    chosen = patterns[spread(len(patterns), _FRAMES)]
    return [np.packbits(signs > 0).tobytes().hex() for signs in _signs(chosen[chosen.any(1)])]


def leave_traces(cases: Sequence[Case]) -> Traces:
    """Return the traces of a run's cases."""
    salt = hashlib.sha256("".join(sorted(case.fingerprint for case in cases)).encode()).hexdigest()[:16]
    bits = len({name for case in cases for name in case.identities}).bit_length() + _SPARE_BITS
    traces: dict[str, Any] = {"salt": salt, "bits": bits, "patients": {}, "sketches": {}}
    for role in ROLES:
        own = [case for case in cases if case.role == role]
        names = {name.partition(" ")[2] for case in own for name in case.identities}
        traces["patients"][role] = sorted({_checksum(name, traces) for name in names})
        traces["sketches"][role] = sorted({sketch for case in own for sketch in case.sketches})
    return traces


def roles_by_patient(names: Mapping[str, Iterable[str]], traces: Traces) -> dict[str, str]:
    """Return the closest role of each image's patient, given what that patient may be called."""
    known = {checksum: role for role in reversed(ROLES) for checksum in traces["patients"][role]}
    found = {image: {known.get(_checksum(name, traces)) for name in own} for image, own in names.items()}
    return {image: role for image, own in found.items() for role in reversed(ROLES) if role in own}


def roles_by_picture(patterns: Mapping[str, np.ndarray], traces: Traces) -> dict[str, str]:
    """Return the closest role of a picture like each image, mirrored or not, given its square patterns."""
    owners = [name for name, own in patterns.items() for _ in range(4 * len(own))]
    signs = np.concatenate([_signs(_mirrored(own)).astype(np.int8) for own in patterns.values()])
    roles: dict[str, str] = {}
    for role in reversed(ROLES):
        known = _unpacked(bytes.fromhex("".join(traces["sketches"][role]))).reshape(-1, _SKETCH_BITS)
        for start in range(0, len(signs) if len(known) else 0, _BLOCK):
            likeness = (signs[start : start + _BLOCK] @ known.T).max(1) / _SKETCH_BITS
            roles |= {owners[start + row]: role for row in np.flatnonzero(likeness > _SAME_SKETCH)}
    return roles


def _mirrored(patterns: np.ndarray) -> np.ndarray:
    squares = patterns.reshape(len(patterns), round(patterns.shape[1] ** 0.5), -1)
    views = [np.flip(squares, axes) for axes in ((), (1,), (2,), (1, 2))]
    return np.concatenate(views).reshape(-1, patterns.shape[1])


def _signs(patterns: np.ndarray) -> np.ndarray:
    return np.sign(patterns.astype(np.float32) @ _directions(patterns.shape[1]))


@cache
def _directions(width: int) -> np.ndarray:
    """They come from a standard hash, since stored models outlive NumPy's generators."""
    return _unpacked(hashlib.shake_256(b"sketch").digest(width * _SKETCH_BITS // 8)).reshape(width, -1)


def _unpacked(data: bytes) -> np.ndarray:
    return 2 * np.unpackbits(np.frombuffer(data, np.uint8)).astype(np.float32) - 1


def _checksum(name: str, traces: Traces) -> int:
    digest = hashlib.sha256(f"{traces['salt']} {name}".encode(errors="backslashreplace")).digest()
    return int.from_bytes(digest) % 2 ** traces["bits"]
