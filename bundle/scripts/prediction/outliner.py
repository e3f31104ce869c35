"""Outlining a lesion from a box or clicks."""

import hashlib
import threading
from collections.abc import Hashable, Iterable, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import torch

from ..errors import UserError
from ..hardware import choose_device
from ..networks.sam import Encoding, SamDecoder, SamEncoder, load_sam
from .adaptation import adapt, lesions_of
from .decoding import answer, to_mask
from .prompts import Prompts
from .recent import Recent

_KEPT_IMAGES, _KEPT_ANSWERS = 16, 256  # 3 MB and 50 kB each.


class Outliner:
    """Turns a box or clicks into a mask, with SAM 2.1. Several threads may use it at once."""

    def __init__(
        self, encoder: SamEncoder, decoder: SamDecoder, encodings: Recent[Encoding] | None = None
    ) -> None:
        self._encoder, self._decoder = encoder, decoder
        self._encodings = encodings or Recent(_KEPT_IMAGES)
        self._answers = Recent[torch.Tensor](_KEPT_ANSWERS)

    @classmethod
    def load(
        cls, weights_dir: str | PathLike[str] | None = None, *, device: str | torch.device | None = None
    ) -> Outliner:
        """Return the outliner as published, from `weights_dir` or downloaded once, or raise `UserError`."""
        return cls(*load_sam(None if weights_dir is None else Path(weights_dir), choose_device(device)))

    def prepare(self, pixels: np.ndarray) -> None:
        """Encode an image ahead of time, so that its first prompt is answered as fast as the later ones."""
        self._encoded(_checked_pixels(pixels))

    def outline(
        self,
        pixels: np.ndarray,
        *,
        box: Sequence[float] | None = None,
        clicks: Iterable[Sequence[float]] = (),
    ) -> np.ndarray:
        """Return one lesion's (H, W) boolean mask, which depends on the arguments alone.

        Args:
            pixels: (H, W) floats from 0 to 1.
            box: (top, left, bottom, right) in pixels, as in `pixels[top:bottom, left:right]`.
            clicks: All the clicks so far, in order, as (row, column, True). False takes away.

        Raises:
            UserError: The pixels or the prompts are malformed, or point at nothing.
        """
        pixels = _checked_pixels(pixels)
        prompts = Prompts.checked(pixels.shape, box, clicks)
        return to_mask(self._answer(*self._encoded(pixels), prompts), prompts)

    def adapted(
        self,
        examples: Sequence[tuple[np.ndarray, np.ndarray]],
        *,
        seed: int = 0,
        steps: int | None = None,
        stop: threading.Event | None = None,
    ) -> Outliner:
        """Return an outliner that has learnt from a site's outlines. This one stays as it is, and usable.

        Args:
            examples: Pixels, each with its (H, W) class numbers: 0 is background, and -1 is ignored.
            seed: Decides every random draw.
            steps: How long to learn. By default it grows with the examples, up to about a minute on a core.
            stop: Set it to give up.

        Returns:
            This very outliner if it was stopped, or if no example has a lesion.
        """
        checked = [(_checked_pixels(pixels), np.asarray(classes)) for pixels, classes in examples]
        stop = stop or threading.Event()
        lesions = lesions_of(checked, self._encoder, seed=seed, stop=stop)
        decoder = adapt(self._decoder, lesions, seed=seed, steps=steps, stop=stop) if lesions else None
        return self if decoder is None else Outliner(self._encoder, decoder, self._encodings)

    def _encoded(self, pixels: np.ndarray) -> tuple[Hashable, Encoding]:
        key = pixels.shape, hashlib.sha256(pixels.data).digest()
        return key, self._encodings.get(key, lambda: self._encoder(torch.tensor(pixels)))

    def _answer(self, image: Hashable, encoding: Encoding, prompts: Prompts) -> torch.Tensor:
        """Each click corrects the answer to those before it, which is nearly always still kept."""

        @torch.no_grad()
        def decode() -> torch.Tensor:
            draft = self._answer(image, encoding, prompts.earlier) if prompts.earlier else None
            return answer(self._decoder, encoding, prompts, draft)

        return self._answers.get((image, prompts), decode)


def _checked_pixels(pixels: np.ndarray) -> np.ndarray:
    given = np.asarray(pixels)
    if given.ndim != 2 or not given.size or given.dtype.kind != "f":
        raise UserError(
            f"The pixels must be (H, W) floats, not {given.dtype} of shape {given.shape}. "
            "Take them from open_scan(...).frames()."
        )
    if not 0 <= given.min() <= given.max() <= 1:
        raise UserError(f"The pixels must lie between 0 and 1, not {given.min():g} and {given.max():g}.")
    return np.ascontiguousarray(given, dtype=np.float32)
