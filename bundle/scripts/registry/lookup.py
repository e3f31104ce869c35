"""Finding the model that `--model` names, or the default one."""

import json
import logging
import os
import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ..errors import UserError, bullets
from ..files import BUNDLE_ROOT, RUNS_DIR
from ..model.stored import METADATA, WEIGHTS, StoredModel
from .pyfunc import MODEL_FOLDER
from .store import Store

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion

logger = logging.getLogger(__name__)

DEFAULT_NAME, DEMO_NAME = "sonoswitch", "sonoswitch-demo"
_ADDRESS = re.compile(r"models:/(?P<name>[^/@']+)(@(?P<alias>[\w-]+)|/(?P<version>\d+|latest))")


class NoModelError(UserError):
    """No model was named, and there is none to default to."""


@dataclass(frozen=True)
class FoundModel:
    """A model, and the `--model` value that gives exactly this one again."""

    model: StoredModel
    address: str

    def __str__(self) -> str:
        origin = ", trained on synthetic phantoms" if self.model.provenance["synthetic"] else ""
        return f"{self.address} ({self.model.provenance['recipe']}{origin})"


@dataclass(frozen=True, kw_only=True)
class RegistryOptions:
    """The options that name the MLflow store and a model."""

    tracking_uri: str | None = None
    model_name: str | None = None
    model: str | None = None
    bundle_root: Path = BUNDLE_ROOT

    @property
    def store(self) -> Store | None:
        """The store, unless tracking is off."""
        return Store.named(self.tracking_uri)

    def choose(self, *, for_phantoms: bool = False) -> FoundModel:
        """Open `--model` or the default one, and say which it is."""
        if self.model is not None:
            found = find_model(self.model, self.store)
        else:
            found = _default_model(
                self.store, self.model_name or DEFAULT_NAME, Path(self.bundle_root), for_phantoms
            )
        logger.info("Model: %s", found)
        return found


def find_model(address: str, store: Store | None) -> FoundModel:
    """Open a run folder, a model folder, `models:/name@alias` or `models:/name/version`."""
    if address.startswith("models:"):
        if store is None:
            raise UserError(f"{address} is in the registry, which --tracking_uri none turns off.")
        found = find_registered(address, store)
        if found is None:
            raise UserError(f"MLflow at {store} has no {address}. Check the name, and --tracking_uri.")
        return found
    folder = Path(address).expanduser()
    for candidate in (folder / "model", folder):
        if (candidate / METADATA).exists():
            return FoundModel(StoredModel.open(candidate), address)
    if (folder / METADATA.name).exists():  # A bundle's `models/`, with a model installed.
        return FoundModel(StoredModel.read(folder / METADATA.name, folder / WEIGHTS.name), address)
    raise UserError(
        f"--model {address} holds no finished model. Give a run folder, its model/, models:/name@alias or "
        "models:/name/3. If the run was stopped, its training command finishes it."
    )


def _default_model(store: Store | None, name: str, bundle_root: Path, for_phantoms: bool) -> FoundModel:
    """Return the champion, else the installed model, else the only finished run.

    A model trained on phantoms is the default only for phantoms, and there the newest comes first.
    """
    runs = {
        str(path.parents[2]): _is_synthetic(path) for path in sorted(RUNS_DIR.glob(f"*/model/{METADATA}"))
    }
    choices = sorted(
        (run for run, synthetic in runs.items() if synthetic and for_phantoms), key=os.path.getmtime
    )[-1:]
    if not choices:
        found = (store and find_registered(f"models:/{name}@champion", store)) or _installed(bundle_root)
        if found and (for_phantoms or not found.model.provenance["synthetic"]):
            return found
        choices = [run for run, synthetic in runs.items() if not synthetic]
    if len(choices) == 1:
        return find_model(choices[0], store)
    if choices:
        raise UserError(
            "There are several finished runs and no champion. "
            f"Pass one as --model, here or to `promote`:{bullets(choices)}"
        )
    source = "" if for_phantoms else " --dataset_dir <folder>"
    raise NoModelError(
        f"There is no default model in {RUNS_DIR.absolute()}{f' or {store}' if store else ''}. Run this from "
        f"where you trained, pass --model or --tracking_uri, or train one: sonoswitch training{source}"
    )


def _is_synthetic(metadata_path: Path) -> bool:
    try:
        return json.loads(metadata_path.read_bytes())["provenance"]["synthetic"]
    except (ValueError, KeyError) as error:
        raise UserError(f"{metadata_path} is damaged. Mend or remove that run, or pass --model.") from error


def _installed(bundle_root: Path) -> FoundModel | None:
    weights = bundle_root / WEIGHTS
    return find_model(str(weights.parent), None) if weights.exists() else None


def find_registered(address: str, store: Store) -> FoundModel | None:
    """Download and open a version, if the registry has it."""
    parts = parse_address(address)
    if store.is_empty:
        return None
    from mlflow.artifacts import download_artifacts

    with store.client() as client, TemporaryDirectory() as download:
        version = _version(client, **parts)
        if version is None:
            return None
        source = f"{client.get_model_version_download_uri(version.name, version.version)}/{MODEL_FOLDER}"
        folder = download_artifacts(source, dst_path=download, tracking_uri=store.uri)
        return FoundModel(StoredModel.open(Path(folder)), f"models:/{version.name}/{version.version}")


def resolve(address: str, store: Store) -> str | None:
    """Return the version that a `models:/` address means now, without downloading it."""
    if store.is_empty:
        return None
    with store.client() as client:
        version = _version(client, **parse_address(address))
    return f"models:/{version.name}/{version.version}" if version else None


def parse_address(address: str) -> dict[str, str]:
    """Return the `name` of a `models:/` address, and its `alias` or `version`."""
    parts = _ADDRESS.fullmatch(address)
    if parts is None:
        raise UserError(f"--model {address} must have the form models:/name@alias or models:/name/3.")
    return parts.groupdict()


def _version(client: MlflowClient, *, name: str, alias: str | None, version: str) -> ModelVersion | None:
    from mlflow.exceptions import MlflowException

    if version == "latest":
        newest = client.search_model_versions(f"name = '{name}'", 1, order_by=["version_number DESC"])
        return newest[0] if newest else None
    try:
        return (
            client.get_model_version_by_alias(name, alias)
            if alias
            else client.get_model_version(name, version)
        )
    except MlflowException as error:
        if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            return None
        raise
