"""Compare ways to choose the next images to outline, over many draws.

    python -m benchmarks.suggest FOLDER [--draws 30]

Each draw outlines 10 training images at random, chooses 15 more in each way, and scores the 25 on the
validation lesions. The segmenter is a logistic regression on frozen DINOv2 tokens, since it learns in a
second where a recipe takes an hour.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

from benchmarks.outliner import Example, read_splits
from sonoswitch import api
from sonoswitch.scripts.config.parser import read_config
from sonoswitch.scripts.files import BUNDLE_ROOT
from sonoswitch.scripts.formats.scan_area import find_scan_area
from sonoswitch.scripts.networks.pretrained import PretrainedDinov2
from sonoswitch.scripts.ops.regions import keep_largest_regions
from sonoswitch.scripts.prediction.flags import confidence_of
from sonoswitch.scripts.prediction.selection import choose_varied

_FIRST, _NEXT, _INPUT_PX, _MASK_PX = 10, 15, 224, 64
_WEIGHT_DECAY = 0.003


@dataclass(frozen=True)
class Encoded:
    """Images as (N, channels, h, w) `tokens` and (N, channels) `features`, with (N, 1, H, W) `masks`."""

    tokens: torch.Tensor
    features: np.ndarray
    masks: torch.Tensor


@torch.no_grad()
def _encode(network: api.DinoSegmenter, examples: Sequence[Example]) -> Encoded:
    tokens, features, masks = [], [], []
    for pixels, truth in examples:
        area = find_scan_area(pixels)
        image, mask = (torch.tensor(own[area]).float()[None, None] for own in (pixels, truth))
        maps = network.encode(F.interpolate(image, _INPUT_PX, mode="bilinear", antialias=True))
        tokens.append(torch.cat(maps[-2:], 1))
        features.append(maps[1].mean((2, 3)))
        masks.append(F.adaptive_avg_pool2d(mask, _MASK_PX))
    return Encoded(torch.cat(tokens), torch.cat(features).numpy(), torch.cat(masks))


def _learn(pool: Encoded, outlined: Sequence[int]) -> torch.nn.Linear:
    rows = pool.tokens[outlined].movedim(1, -1).flatten(0, 2)
    truth = F.adaptive_avg_pool2d(pool.masks[outlined], pool.tokens.shape[2:]).view(-1, 1)
    probe = torch.nn.Linear(rows.shape[1], 1)
    torch.nn.utils.vector_to_parameters(torch.zeros(rows.shape[1] + 1), probe.parameters())
    optimizer = torch.optim.LBFGS(probe.parameters(), max_iter=40, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        entropy = F.binary_cross_entropy_with_logits(probe(rows), truth, pos_weight=torch.tensor(2.0))
        (total := entropy + _WEIGHT_DECAY * probe.weight.square().sum()).backward()
        return total.detach()

    optimizer.step(loss)
    return probe.requires_grad_(False)


def _logits(probe: torch.nn.Linear, images: Encoded) -> torch.Tensor:
    lesion = F.interpolate(probe(images.tokens.movedim(1, -1)).movedim(-1, 1), _MASK_PX, mode="bilinear")
    return torch.cat([0 * lesion, lesion], 1)


def _dice(probe: torch.nn.Linear, images: Encoded) -> float:
    marked, truth = keep_largest_regions(_logits(probe, images).argmax(1), 2), images.masks[:, 0]
    return float((200 * (marked * truth).sum((1, 2)) / (marked + truth).sum((1, 2))).mean())


def _choices(pool: Encoded, order: np.ndarray) -> dict[str, Sequence[int]]:
    """Return each way's picks, given the images in a random order whose first few are outlined."""
    outlined, rest = np.isin(np.arange(len(order)), order[:_FIRST]), order[_FIRST:]
    logits = _logits(_learn(pool, order[:_FIRST]), pool)
    doubt, marked = 1 - confidence_of(logits).numpy(), logits.argmax(1)
    strays = (marked - keep_largest_regions(marked, 2)).sum((1, 2)).numpy()

    def varied(weights: np.ndarray) -> list[int]:
        groups = list(map(str, range(len(order))))
        picks = choose_varied(pool.features, outlined=outlined, weights=weights, groups=groups, count=_NEXT)
        return [index for index, _ in picks]

    return {
        "chance": rest[:_NEXT],
        "chance among lesions": rest[pool.masks[rest].flatten(1).any(1)][:_NEXT],
        "variety": varied(np.ones(len(order))),
        "variety and doubt": varied(0.1 + doubt),
        "doubt": rest[np.argsort(-doubt[rest])[:_NEXT]],
        "likely false alarms": rest[np.argsort(-strays[rest], kind="stable")[:_NEXT]],
    }


def main() -> None:
    """Print, as JSON, each way's mean Dice, and its gain over chance with a 95% interval over the draws."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", type=int, default=30)
    options = parser.parse_args()
    splits, network = read_splits(options.folder), api.DinoSegmenter().eval()
    published = read_config(BUNDLE_ROOT / "configs/networks/dinov2-small.yaml")["initial_weights"]
    PretrainedDinov2(repository=published["repository"], revision=published["revision"]).load_into(network)
    pool, lesions = (
        _encode(network, splits["train"]),
        _encode(network, [e for e in splits["val"] if e[1].any()]),
    )
    dice, hits = defaultdict(list), defaultdict(list)
    for draw in range(options.draws):
        order = np.random.default_rng(draw).permutation(len(pool.masks))
        for way, picks in _choices(pool, order).items():
            dice[way].append(_dice(_learn(pool, [*order[:_FIRST], *picks]), lesions))
            hits[way].append(int(pool.masks[picks].flatten(1).any(1).sum()))
    for way, own in dice.items():
        gains = np.subtract(own, dice["chance"])
        figures = {"dice": np.mean(own), "gain": gains.mean(), "margin": 2 * gains.std() / len(own) ** 0.5}
        figures["picks_with_a_lesion"] = np.mean(hits[way])
        print(json.dumps({"way": way} | {name: round(value, 1) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
