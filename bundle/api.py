"""The public Python interface. Everything else in the package may change between releases.

Example:
    >>> from sonoswitch import api
    >>> run_folder = api.run("training", dataset_dir="scans", minutes=30)
    >>> mask = api.load_model(run_folder).segment("new/scan.png")

The components here are the ones that a stored model names in its config.
"""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from .scripts.errors import UserError
from .scripts.files import BUNDLE_ROOT
from .scripts.hardware import choose_device
from .scripts.inference.predictor import Predictor
from .scripts.inference.second_look import SecondLookInferer
from .scripts.networks.dino_segmenter import DinoSegmenter
from .scripts.networks.swin_unet import SwinUNet
from .scripts.networks.unet import UNet
from .scripts.registry.lookup import DEFAULT_NAME, default_model, find_model
from .scripts.registry.pyfunc import PyfuncModel
from .scripts.registry.store import Store
from .scripts.transforms.cropping import CropScanAread
from .scripts.transforms.loading import ReadGreyImaged
from .scripts.transforms.regions import SureRegionsd
from .scripts.transforms.restoring import ToSourceGridd
from .scripts.workflows.arguments import config_paths
from .scripts.workflows.options import find_workflow
from .scripts.workflows.request import Request

__all__ = [
    "CropScanAread",
    "DinoSegmenter",
    "Predictor",
    "ReadGreyImaged",
    "SecondLookInferer",
    "SureRegionsd",
    "SwinUNet",
    "ToSourceGridd",
    "UNet",
    "UserError",
    "load_model",
    "run",
]


def load_model(
    model: str | PathLike[str] | None = None, *, device: str | None = None, tracking_uri: str | None = None
) -> Predictor:
    """Load a model; its `segment` then turns an image file or an array into a mask.

    Args:
        model: A run folder, its `model/`, `models:/name@alias` or `models:/name/3`. By default, the
            champion, else the installed model, else the only finished run.
        device: `cpu`, `cuda` or `cuda:N`. By default, CUDA if present.
        tracking_uri: The MLflow store. By default `MLFLOW_TRACKING_URI`, else SQLite in `runs/`.

    Raises:
        UserError: There is no such model, or it is damaged.
    """
    store = Store.named(tracking_uri)
    if model is None:
        found = default_model(store, name=DEFAULT_NAME, bundle_root=BUNDLE_ROOT, for_phantoms=False)
    else:
        found = find_model(str(model), store)
    return found.model.predictor(choose_device(device))


def run(workflow: str, *, config_file: str | Path | Sequence[str | Path] = (), **options: Any) -> Path:
    """Run a workflow as its command would, and return its output folder; `promote` has none.

    Progress goes to the logger `sonoswitch`.

    Args:
        workflow: A command's name, such as `training`.
        config_file: One or more YAML or JSON overlays.
        **options: The command's options, or any other config ids.

    Raises:
        UserError: An option or an input is wrong. The message gives the remedy.
    """
    return Request(find_workflow(workflow), config_paths(config_file), options).run()


def _load_pyfunc(path: str) -> PyfuncModel:
    """Serve `mlflow.pyfunc.load_model`, which looks for this name."""
    return PyfuncModel(load_model(path, tracking_uri="none"))
