"""What makes a command an earlier run: its recipe, that recipe's version and the user's overrides."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..config.parser import Config
from ..config.recipes import packaged_config
from ..config.request import Request
from ..output_folder import OutputOptions

_FREE_TO_CHANGE = (
    *("bundle_root", "cache_dir", "checkpoint_seconds", "compile", "cuda_graph", "device", "init_model"),
    *("model_name", "output_dir", "tracking_uri", "weights_dir"),
    *("recipes", "variants", "shared", "labeled_ratios", "seeds", "external_dir"),  # Each trial is a run.
)
_WIRING = ("budget", "compare", "dataset_options", "predictor", "split", "train", "training")
_NOT_SETTINGS = (*_FREE_TO_CHANGE, *_WIRING, "recipe", "recipe_version", "model_roles", "model_legend")
_NOT_LOGGED = ("wiring", "crop", "has_normals", "amp", "cpu_minutes", "num_classes", "steps")


@dataclass(frozen=True, kw_only=True)
class Identity:
    """A run's settings, as leaves by id. They hold only what the run uses, and our components by name alone.

    Attributes:
        overrides: The settings in which the user departs from the recipe.
        defaults: The others. They tell when a packaged value was edited without raising the version.
    """

    recipe: str
    recipe_version: int = 1
    overrides: dict[str, Any]
    defaults: dict[str, Any]

    @classmethod
    def of(cls, merged: Mapping[str, Any], packaged: Mapping[str, Any], source: Path | None) -> Identity:
        """Compare a merged config with the one that is packaged. `source` is the input folder."""
        wiring = dict(_edits(packaged, {id: merged[id] for id in _WIRING if id in merged}))
        roots = {*packaged, *(id for id in merged if id.endswith(("_def", "_start"))), "wiring"}
        used = _used({**merged, "dataset_dir": source} | ({"wiring": wiring} if wiring else {}), roots)
        usual = _used(packaged, roots)
        overrides = {id: used.get(id) for id in used | usual if used.get(id) != usual.get(id)}
        return cls(
            recipe=merged.get("recipe", "compare"),
            recipe_version=merged.get("recipe_version", 1),
            overrides=overrides,
            defaults={id: value for id, value in used.items() if id not in overrides},
        )

    @classmethod
    def of_format_3(cls, settings: Mapping[str, Any]) -> Identity:
        """Read a record that does not say which settings the user gave, so that all must stay as they are."""
        return cls(recipe=settings.get("recipe", "compare"), overrides=_used(settings, settings), defaults={})

    @property
    def settings(self) -> dict[str, Any]:
        """All the leaves."""
        return self.defaults | self.overrides

    def differences(self, other: Identity) -> list[str]:
        """Name the ids that make two runs differ. A default that only one of them has is a later addition."""
        own, theirs = (
            item.settings | {"recipe": item.recipe, "recipe_version": item.recipe_version}
            for item in (self, other)
        )
        compared = {*self.overrides, *other.overrides, *own.keys() & theirs.keys()}
        return sorted({id.partition("#")[0] for id in compared if own.get(id) != theirs.get(id)})

    def shareable(self) -> dict[str, object]:
        """Return the recipe, its numbers and its component names. Any other text might name a folder."""
        logged = {id: item for id, item in self.settings.items() if id.partition("#")[0] not in _NOT_LOGGED}
        return {"recipe": self.recipe, "recipe_version": self.recipe_version, **dict(_harmless(logged, ""))}


def identify_training(request: Request, config: Config) -> Identity:
    """Return the identity of the training that a request and its config describe."""
    packaged = packaged_config(request, config["recipe"], config["recipe_version"])
    return Identity.of(config.expanded(), packaged.expanded(), config.read(OutputOptions).source)


def _used(content: Mapping[str, Any], roots: Collection[str]) -> dict[str, Any]:
    """Return the leaves of the roots, and of all that they refer to. An unused policy is left out."""
    text = json.dumps({id: item for id, item in content.items() if id not in _NOT_SETTINGS}, default=str)
    text = re.sub(r'("_target_": ")sonoswitch\.[\w.]+\.', r"\1", text)
    leaves, used = dict(_leaves(json.loads(re.sub(r"(?<=\w)::(?=\w)", "#", text)))), dict[str, Any]()
    wanted = {id for id in roots if id != "policies"}
    while new := {id: leaf for id, leaf in leaves.items() if id not in used and _overlaps(id, wanted)}:
        used |= new
        wanted = set(re.findall(r"[@%]([\w#]+)", json.dumps(new, ensure_ascii=False)))
    return used


def _overlaps(id: str, others: Collection[str]) -> bool:
    return any(f"{id}#".startswith(f"{other}#") or other.startswith(f"{id}#") for other in others)


def _leaves(content: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, item in content.items():
        if isinstance(item, dict) and item.get("_target_") == "builtins.str":  # See `Config.given`.
            yield f"{prefix}{key}", item["object"]
        elif isinstance(item, dict):
            yield from _leaves(item, f"{prefix}{key}#")
        else:
            yield f"{prefix}{key}", item


def _edits(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the overlay that turns one config into another."""
    for key, value in new.items():
        before = old.get(key)
        if key in old and before == value:
            continue
        if isinstance(before, dict) and isinstance(value, dict) and before.keys() <= value.keys():
            yield from _edits(before, value, f"{prefix}{key}#")
        elif isinstance(before, list) and isinstance(value, list) and value[: len(before)] == before:
            yield f"+{prefix}{key}", value[len(before) :]
        else:
            yield f"{prefix}{key}", value


def _harmless(item: object, path: str) -> Iterator[tuple[str, object]]:
    if path.endswith("._target_"):
        yield path.removesuffix("._target_"), str(item).rpartition(".")[2]
    elif all(isinstance(part, int | float) for part in (item if isinstance(item, list) else [item])):
        yield path, item
    elif isinstance(item, dict | list):
        for key, value in item.items() if isinstance(item, dict) else enumerate(item):
            yield from _harmless(value, f"{path}.{key}".replace("#", ".").lstrip("."))
