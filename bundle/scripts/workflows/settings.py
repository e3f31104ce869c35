"""A run's settings: all of them for its private record, and the harmless ones for MLflow."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from .config import Config, edits_of
from .outputs import input_folder

_FREE_TO_CHANGE = (
    "bundle_root",
    "cache_dir",
    "checkpoint_seconds",
    "compile",
    "cuda_graph",
    "device",
    "model_name",
    "output_dir",
    "tracking_uri",
    "weights_dir",
    "init_model",
)
_PER_TRIAL = ("recipes", "variants", "shared", "labeled_ratios", "seeds", "external_dir")
_WIRING = ("budget", "checked", "compare", "external", "folder", "predictor", "split", "train", "training")
NOT_SETTINGS = _FREE_TO_CHANGE + _PER_TRIAL + _WIRING
_NOT_LOGGED = ("wiring", "crop", "has_normals", "amp", "cpu_minutes", "num_classes", "steps")


def run_settings(config: Config) -> dict[str, Any]:
    """Return, as JSON values, every id whose change would make another run.

    The wiring counts only where the user has changed it, so that a run outlives an upgrade.
    """
    settings = {id: item for id, item in config.content.items() if id not in NOT_SETTINGS}
    wiring = {id: item for id, item in config.content.items() if id in _WIRING}
    if edits := edits_of(wiring, "compare.yaml" if "compare" in wiring else "train.yaml"):
        settings["wiring"] = edits
    settings["dataset_dir"] = input_folder(config)
    return json.loads(json.dumps(settings, default=str))


def shareable(settings: Mapping[str, Any]) -> dict[str, object]:
    """Flatten the settings to their numbers and component names. Any other text might name a folder."""
    return dict(_leaves({id: item for id, item in settings.items() if id not in _NOT_LOGGED}, ""))


def _leaves(item: object, path: str) -> Iterator[tuple[str, object]]:
    if isinstance(item, int | float) or (
        isinstance(item, list) and all(isinstance(x, int | float) for x in item)
    ):
        yield path, item
    elif isinstance(item, dict | list):
        for key, value in item.items() if isinstance(item, dict) else enumerate(item):
            if key == "_target_":
                yield path, value.rpartition(".")[2]
            else:
                yield from _leaves(value, f"{path}.{key}" if path else str(key))
