"""Random streams that depend on their key alone, so that a resumed run draws what it would have drawn."""

import zlib

import numpy as np


def stream(seed: int, purpose: str, *counters: int) -> np.random.Generator:
    """Return the generator for one purpose at one point, such as `(seed, "mss", step, rank)`.

    Purposes do not share draws, so removing one part of a method leaves the others' draws unchanged.
    """
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), *counters])
