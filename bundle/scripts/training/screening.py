"""Fitting a network's `Screen` before the first step, and keeping normal scans from swamping its training."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
import torch.nn.functional as F
from tqdm import tqdm

from .. import randomness, ranks
from ..formats.scan import spread
from ..networks.dino_segmenter import DinoSegmenter
from ..networks.screen import Screen, as_windows, strength
from ..networks.vit import PATCH_PX
from .batches import File
from .presence_limits import Strengths
from .trainer import MethodTrainer
from .training_set import TrainingSet

logger = logging.getLogger(__name__)

_FRAMES_PER_FILE, _BATCH = 4, 8
_MAX_OUTLINED, _MAX_UNLABELED = 200, 2000
_NORMAL_SHARE, _KEPT_SHARE = 0.15, 0.35

Encode = Callable[[Sequence[np.ndarray]], torch.Tensor]


@dataclass(frozen=True)
class _Frame:
    image: np.ndarray
    label: np.ndarray | None
    patient: str


@dataclass
class _Pools:
    labeled: list[File]
    unlabeled: list[File]


@torch.no_grad()
def screen_archive(trainer: MethodTrainer, dataset: TrainingSet) -> None:
    """Fit the screens of the method's networks, if they have any, and narrow the images that they learn from.

    Self-training would invent a lesion in each normal scan, so in an archive with normals it gets only the
    scans that are `found`. No step changes what a screen sees, so a resumed run comes to the same.
    """
    network = trainer.method.network
    if not isinstance(network, DinoSegmenter) or network.screen is None:
        return
    files = list(zip(dataset.labeled, dataset.groups["labeled"], strict=True))
    lesions, normals = (_sample(files, _MAX_OUTLINED, has_lesion=kind) for kind in (True, False))
    unlabeled = _sample(zip(dataset.unlabeled, dataset.groups["unlabeled"], strict=True), _MAX_UNLABELED)
    direction, strengths = ranks.from_first(
        _fit(_encoder(network, trainer.state.device), lesions, normals, unlabeled, trainer.seed)
    )
    (slope, middle), limits = strengths.calibration(), strengths.limits()
    for screen in (module for module in trainer.method.modules() if isinstance(module, Screen)):
        screen.direction.copy_(direction)
        screen.calibration.copy_(torch.tensor([slope, middle]))
        screen.limits.copy_((slope * (torch.tensor(limits) - middle)).sigmoid())
    pool = dataset.unlabeled
    if strengths.evidence_of_normals == 1 and unlabeled:
        found = [frame for frame, own in zip(unlabeled, strengths.unlabeled, strict=True) if own >= limits[1]]
        pool = [{"image": frame.image[None]} for frame in found]
        logger.info(
            "The folder has normal scans. Of %d unlabelled frames, %d show a lesion.",
            len(unlabeled),
            len(pool),
        )
    trainer.batches.dataset = _Pools(with_few_normals(dataset.labeled), pool)


def with_few_normals(files: list[File]) -> list[File]:
    """Repeat the files with a lesion until the others are drawn rarely enough."""
    lesions, normals = ([f for f in files if (f["label"][:].max() > 0) == kind] for kind in (True, False))
    repeats = math.ceil(len(normals) * (1 - _NORMAL_SHARE) / _NORMAL_SHARE / len(lesions))
    return lesions * max(1, repeats) + normals


def without_lesion(image: np.ndarray, label: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """Make a normal of a (C, H, W) image: drop its lesion's columns, and mirror the rest to fill the gap."""
    width = label.shape[1]
    kept = np.flatnonzero(np.convolve(label.any(0), np.ones(2 * (width // 24) + 1), "same") == 0)
    if len(kept) < _KEPT_SHARE * width:
        return None
    left = rng.integers(width - len(kept) + 1)
    return image[..., np.pad(kept, (left, width - len(kept) - left), mode="symmetric")]


def _sample(files: Iterable[tuple[File, str]], limit: int, has_lesion: bool | None = None) -> list[_Frame]:
    places = []
    for file, patient in files:
        own = np.arange(len(file["image"]))
        if has_lesion is not None:  # A frame with ignored pixels and no lesion is of neither kind.
            label = file["label"][:]
            own = own[label.max((1, 2)) > 0 if has_lesion else ~label.any((1, 2))]
        places += [(file, int(own[n]), patient) for n in spread(len(own), _FRAMES_PER_FILE)]
    chosen = (places[n] for n in spread(len(places), limit))
    return [_Frame(f["image"][n], f["label"][n] if "label" in f else None, who) for f, n, who in chosen]


def _encoder(network: DinoSegmenter, device: torch.device) -> Encode:
    def encode(images: Sequence[np.ndarray]) -> torch.Tensor:
        parts = (images[start : start + _BATCH] for start in range(0, len(images), _BATCH))
        shown = tqdm(parts, "Screening", math.ceil(len(images) / _BATCH), leave=False, disable=None, delay=1)
        windows = (
            network.screen_windows(torch.tensor(np.stack(part), device=device).float()) for part in shown
        )
        return torch.cat([part.half().cpu() for part in windows])

    return encode


def _fit(
    encode: Encode, lesions: list[_Frame], normals: list[_Frame], unlabeled: list[_Frame], seed: int
) -> tuple[torch.Tensor, Strengths]:
    """Return the direction that parts the lesions' windows from all windows, and the strengths along it."""
    rng, frames = randomness.stream(seed, "made normals"), lesions + normals + unlabeled
    made = [(without_lesion(f.image, np.asarray(f.label), rng), f.patient) for f in lesions]
    made_normals = [_Frame(image, None, patient) for image, patient in made if image is not None]
    windows = encode([frame.image for frame in frames + made_normals])
    products = (own.float().T @ own.float() / len(own) for own in windows[: len(frames)])
    scatter = reduce(torch.add, products) / len(frames)
    inverse = torch.linalg.inv(scatter + (scatter.diag().mean() + 1e-9) * torch.eye(len(scatter)))
    typical = torch.stack([_cover(frame) @ own.float() for frame, own in zip(lesions, windows, strict=False)])
    typical /= ((typical @ inverse) * typical).sum(1, keepdim=True).sqrt() + 1e-9  # Each lesion counts alike.

    def direction(without: str | None) -> torch.Tensor:
        others = torch.tensor([frame.patient != without for frame in lesions])
        found = inverse @ typical[others if others.any() else ~others].mean(0)
        return found / ((found @ scatter @ found).sqrt() + 1e-9)

    everyone, unseen = direction(None), {frame.patient: direction(frame.patient) for frame in lesions}
    by_frame = [unseen[f.patient] for f in lesions] + [everyone] * len(normals + unlabeled)
    by_frame += [unseen[frame.patient] for frame in made_normals]
    values = np.array([strength(own.float(), along) for own, along in zip(windows, by_frame, strict=True)])
    parts = np.split(values, np.cumsum([len(lesions), len(normals), len(unlabeled)]))
    return everyone, Strengths(
        lesions=parts[0],
        normals=np.r_[parts[1], parts[3]],
        unlabeled=parts[2],
        patients=len(unseen),
        has_outlined_normals=bool(normals),
    )


def _cover(frame: _Frame) -> torch.Tensor:
    """Weigh each window by the square of the share of it that is lesion."""
    inside = torch.tensor(np.asarray(frame.label) > 0).float()[None, None]
    rows, columns = (math.ceil(side / PATCH_PX) for side in inside.shape[2:])
    return as_windows(F.adaptive_avg_pool2d(inside, (rows, columns))).flatten().square()
