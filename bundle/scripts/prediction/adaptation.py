"""Tuning SAM's decoder to a site's outlines, with simulated prompts."""

import copy
import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage

from .. import randomness
from ..errors import UserError
from ..formats.outlines.region import UNKNOWN
from ..formats.scan import spread
from ..networks.sam import Encoding, SamDecoder, SamEncoder, resized
from .prompts import Prompts
from .simulated_prompts import loose_box, next_click

_MAX_IMAGES, _STEPS_PER_LESION, _MAX_STEPS = 40, 20, 500
_RATE = 3e-5


class Lesion(NamedTuple):
    """One connected region of one class, with the (H, W) masks of itself and of what is not ignored."""

    encoding: Encoding
    truth: np.ndarray
    known: np.ndarray


def lesions_of(
    examples: Sequence[tuple[np.ndarray, np.ndarray]], encoder: SamEncoder, stop: threading.Event
) -> list[Lesion]:
    """Encode an even sample of the examples that have a lesion, or raise `UserError`."""
    if any(classes.shape != pixels.shape for pixels, classes in examples):
        raise UserError("An example's class numbers must have the shape of its pixels.")
    marked, lesions = [example for example in examples if example[1].max() > 0], []
    for pixels, classes in (marked[place] for place in spread(len(marked), _MAX_IMAGES)):
        if stop.is_set():
            return []
        encoding = encoder(torch.tensor(pixels))
        for number in np.unique(classes[classes > 0]):
            regions, count = ndimage.label(classes == number)
            lesions += [Lesion(encoding, regions == own + 1, classes != UNKNOWN) for own in range(count)]
    return lesions


def adapt(
    decoder: SamDecoder, lesions: Sequence[Lesion], *, seed: int, steps: int | None, stop: threading.Event
) -> SamDecoder | None:
    """Return a tuned copy of the decoder, or None if it was stopped."""
    decoder = copy.deepcopy(decoder).requires_grad_(True)
    optimizer = torch.optim.Adam(decoder.parameters(), _RATE, fused=True)
    for step in range(min(_STEPS_PER_LESION * len(lesions), _MAX_STEPS) if steps is None else steps):
        if stop.is_set():
            return None
        rng = randomness.stream(seed, "outliner", step)
        encoding, truth, known = lesions[int(rng.integers(len(lesions)))]
        prompts = Prompts(truth.shape, loose_box(truth, rng))
        if step % 2 and (click := next_click(truth, np.zeros_like(truth), rng, depth=0.7)):
            prompts = Prompts(truth.shape).then(click)
        logits, _ = decoder(encoding, *prompts.points(encoding.coarse.device))
        target, weight = (torch.tensor(mask).to(logits) for mask in (truth, known))
        optimizer.zero_grad()
        F.binary_cross_entropy_with_logits(resized(logits[0], truth.shape), target, weight).backward()
        optimizer.step()
    return decoder.requires_grad_(False)
