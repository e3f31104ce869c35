"""Tuning SAM's decoder to a site's outlines, with simulated prompts."""

import copy
import threading
from collections.abc import Iterator, Sequence
from itertools import count, product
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
from .decoding import answer, to_mask
from .prompts import Prompts
from .simulated_prompts import loose_box, next_click

Example = tuple[np.ndarray, np.ndarray]
"""(H, W) pixels, and their class numbers."""

_MAX_IMAGES, _MAX_VIEWS, _VIEWS_PER_IMAGE = 50, 100, 4  # A view's encoding takes 3 MB.
_STEPS_PER_LESION, _MAX_STEPS, _WARMUP_STEPS = 5, 500, 20
_RATE = 1e-4
_BOX_SHARE, _CORRECTED_SHARE, _MAX_CLICKS, _CLICK_DEPTH = 0.2, 0.5, 4, 0.8
_CROP_SHARES, _CROP_MARGIN_PX, _LOG_GAMMA = (0.6, 1.0), 4, 0.4


class Lesion(NamedTuple):
    """One connected region of one class, with the (H, W) masks of itself and of what is not ignored."""

    encoding: Encoding
    truth: np.ndarray
    known: np.ndarray


def lesions_of(
    examples: Sequence[Example], encoder: SamEncoder, *, seed: int, stop: threading.Event
) -> list[Lesion]:
    """Encode a few views of an even sample of the examples that have a lesion, or raise `UserError`."""
    if any(classes.shape != pixels.shape for pixels, classes in examples):
        raise UserError("An example's class numbers must have the shape of its pixels.")
    marked, lesions = [example for example in examples if example[1].max() > 0], []
    for turn, place in list(product(range(_VIEWS_PER_IMAGE), spread(len(marked), _MAX_IMAGES)))[:_MAX_VIEWS]:
        if stop.is_set():
            return []
        pixels, classes = view_of(marked[place], turn, randomness.stream(seed, "view", turn, place))
        encoding, known = encoder(torch.tensor(pixels)), classes != UNKNOWN
        for number in np.unique(classes[classes > 0]):
            regions, total = ndimage.label(classes == number, np.ones((3, 3)))
            lesions += [Lesion(encoding, regions == own + 1, known) for own in range(total)]
    return lesions


def view_of(example: Example, turn: int, rng: np.random.Generator) -> Example:
    """Mirror an example at odd turns. From the third, crop it around all its lesions and change its gamma."""
    pixels, classes = example
    if turn >= 2:
        (around,), crop = ndimage.find_objects((classes > 0).view(np.uint8)), []
        for own, side in zip(around, classes.shape, strict=True):
            needed = own.stop - own.start + 2 * _CROP_MARGIN_PX
            size = min(side, max(needed, int(side * rng.uniform(*_CROP_SHARES))))
            start = rng.integers(max(0, own.stop - size), min(own.start, side - size) + 1)
            crop.append(slice(start, start + size))
        gamma = np.float32(np.exp(rng.uniform(-_LOG_GAMMA, _LOG_GAMMA)))
        pixels, classes = pixels[*crop] ** gamma, classes[*crop]
    return (pixels[:, ::-1].copy(), classes[:, ::-1]) if turn % 2 else (pixels, classes)


def adapt(
    decoder: SamDecoder, lesions: Sequence[Lesion], *, seed: int, steps: int | None, stop: threading.Event
) -> SamDecoder | None:
    """Return a tuned copy of the decoder, or None if it was stopped."""
    total = min(_STEPS_PER_LESION * len(lesions), _MAX_STEPS) if steps is None else steps
    decoder = copy.deepcopy(decoder).requires_grad_(True)
    optimizer = torch.optim.Adam(decoder.parameters(), _RATE, fused=True)
    losses = _losses(decoder, lesions, seed)
    for step in range(total):
        if stop.is_set():
            return None
        optimizer.param_groups[0]["lr"] = _RATE * min((step + 1) / _WARMUP_STEPS, 1 - step / total)
        next(losses).backward()
        torch.nn.utils.clip_grad_norm_(decoder.parameters(), 1, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
    return decoder.requires_grad_(False)


def _losses(decoder: SamDecoder, lesions: Sequence[Lesion], seed: int) -> Iterator[torch.Tensor]:
    """Yield the loss of each answer to a person who goes through the lesions, and corrects some answers."""
    for epoch in count():
        rng = randomness.stream(seed, "outliner", epoch)
        for encoding, truth, known in (lesions[place] for place in rng.permutation(len(lesions)).tolist()):
            prompts, draft, mask = Prompts(truth.shape), None, np.zeros_like(truth)
            while draft is None or (len(prompts.clicks) < _MAX_CLICKS and rng.random() < _CORRECTED_SHARE):
                if draft is None and rng.random() < _BOX_SHARE:
                    prompts = Prompts(truth.shape, loose_box(truth, rng))
                elif click := next_click(truth, mask & known, rng, depth=_CLICK_DEPTH):
                    prompts = prompts.then(click)
                else:
                    break
                logits = answer(decoder, encoding, prompts, draft)
                yield _loss(logits, truth, known)
                draft = logits.detach()
                mask = to_mask(draft, prompts)


def _loss(logits: torch.Tensor, truth: np.ndarray, known: np.ndarray) -> torch.Tensor:
    """Cross-entropy plus the soft Dice loss, on SAM's grid."""
    target, weight = (resized(torch.tensor(mask).to(logits), logits.shape) for mask in (truth, known))
    found = weight * logits.sigmoid()
    dice = 2 * (found * target).sum() / (found.sum() + target.sum())
    return F.binary_cross_entropy_with_logits(logits, target, weight) + 1 - dice
