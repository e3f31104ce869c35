"""The layers between `train.yaml` and the user's own edits."""

from pathlib import Path
from typing import Any

from ..errors import UserError
from ..registry.lookup import RegistryOptions, find_model
from ..training.warm_start import EarlierModel
from .parser import Config, read_config
from .request import Request

_DEFAULT_RECIPE, _DEMO_RECIPE = "switch", "switch-unet"  # The demo must need no download.
_REQUIRED_IDS = (
    *("image_size", "steps", "labeled_batch", "unlabeled_batch", "learning_rate"),
    *("network_def", "optimizer", "schedule", "method", "augmentations"),
)
_OPTIONAL_IDS: dict[str, Any] = {
    "recipe_version": 1,
    "cpu_minutes": None,
    "amp": {"_target_": "sonoswitch.scripts.hardware.is_bfloat16_gpu", "device": "@device"},
    "initial_weights": None,
    "method_handlers": {},
    "inferer": {"_target_": "SimpleInferer"},
    "min_confidence": 0,
}


def training_config(request: Request, version: int | None = None) -> Config:
    """Merge the recipe, for phantoms a small size, and the network or an earlier model into the config.

    `version` is the recipe's, for a run that began with an earlier one. By default it is the newest.
    """
    is_demo = request.option("dataset_dir") is None
    choice = request.option("recipe") or (_DEMO_RECIPE if is_demo else _DEFAULT_RECIPE)
    declared = (
        None if request.sets("recipe_version") else _recipe(request, choice, None).get("recipe_version")
    )
    version = version or declared or request.option("recipe_version")
    layers = [_recipe(request, choice, version)]
    if is_demo:
        layers.append(read_config(request.configs_dir / "phantoms.yaml"))
    if (init_model := request.option("init_model")) is not None:
        for id in ("network", "image_size"):
            if request.sets(id):
                raise UserError(f"--init_model brings its own network and size, so leave out --{id}.")
        if request.sets("folds"):
            raise UserError("--init_model may have trained on the cases of any fold, so leave out --folds.")
        layers.append(EarlierModel(find_model(init_model, request.read(RegistryOptions).store).model).layer())
    elif (network := request.option("network")) is not None:
        layers.append({"initial_weights": None} | _read_named(request, "network", network, version))
    if request.sets("folds"):
        layers.append({"holdout": 0})  # Every outline is scored, so none needs to be held out.
    config = request.config(*layers)
    for id in ("preprocessing", "inferer"):
        if config.content["train"][id] != f"@{id}":
            raise UserError(f"The model would not follow train#{id}. Set {id} instead.")
    if request.sets("extends"):
        raise UserError("`extends` works only in a file that is given as --recipe or --network.")
    # The name goes into the model and to MLflow, where a user's file name must not.
    return config if config["recipe"] in _packaged(request, "recipe") else config.given(recipe="custom")


def packaged_config(request: Request, recipe: str, version: int) -> Config:
    """Return the config of a recipe as it is without the user's overrides."""
    values = {"recipe": _DEFAULT_RECIPE if recipe == "custom" else recipe, "device": "cpu"}
    values["dataset_dir"] = request.option("dataset_dir")
    return training_config(Request(request.workflow, [], values), version)


def _recipe(request: Request, choice: str, version: int | None) -> dict[str, Any]:
    """Read a recipe so that nothing of the default one shows through, unless it only adjusts that one."""
    recipe = _read_named(request, "recipe", choice, version) | {"recipe": choice}
    if "method" not in recipe:
        return _read_named(request, "recipe", _DEFAULT_RECIPE, version) | recipe
    if missing := [id for id in _REQUIRED_IDS if id not in recipe]:
        raise UserError(
            f"A recipe replaces the default one whole, so {choice} must also set: {', '.join(missing)}."
        )
    return _OPTIONAL_IDS | recipe


def _packaged(request: Request, option: str) -> list[str]:
    return sorted(path.stem for path in (request.configs_dir / f"{option}s").glob("*.yaml"))


def _read_named(request: Request, option: str, choice: str, version: int | None) -> dict[str, Any]:
    known = _packaged(request, option)
    path = (
        _as_of(request, f"{option}s/{choice}.yaml", version) if choice in known else Path(choice).expanduser()
    )
    if not path.is_file():
        raise UserError(f"There is no {option} {choice!r}. Give a file, or one of: {', '.join(known)}.")
    return _extended(request, read_config(path), version)


def _extended(request: Request, content: dict[str, Any], version: int | None) -> dict[str, Any]:
    """Lay a file over those that its `extends` lists, by their paths in `configs/`."""
    inherited: dict[str, Any] = {}
    for name in content.pop("extends", None) or ():
        inherited |= _extended(request, read_config(_as_of(request, name, version)), version)
    return inherited | content


def _as_of(request: Request, name: str, version: int | None) -> Path:
    """Find a packaged file as it is for recipes of this version."""
    earlier = request.configs_dir / f"version-{version}" / name
    return earlier if earlier.exists() else request.configs_dir / name
