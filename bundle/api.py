"""The public Python interface. Everything else in the package may change between releases."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from .scripts.commands import dispatch
from .scripts.commands.monai_entry import Workflow
from .scripts.config.arguments import config_paths
from .scripts.config.options import find_workflow
from .scripts.config.request import Request
from .scripts.dataset.check import DatasetOptions, check_folder
from .scripts.dataset.examples import training_examples
from .scripts.errors import UserError
from .scripts.files import RUNS_DIR
from .scripts.formats.kinds import open_scan
from .scripts.formats.scan import Scan
from .scripts.hardware import choose_device
from .scripts.networks.dino_segmenter import DinoSegmenter
from .scripts.networks.swin_unet import SwinUNet
from .scripts.networks.unet import UNet
from .scripts.ops.losses import cross_entropy, dice_and_entropy, hard_labels, probabilities
from .scripts.prediction.findings import Finding
from .scripts.prediction.frame_result import FrameResult
from .scripts.prediction.inferer import SecondLookInferer
from .scripts.prediction.outliner import Outliner
from .scripts.prediction.predictor import Predictor
from .scripts.prediction.result import ScanResult
from .scripts.registry.lookup import RegistryOptions
from .scripts.registry.pyfunc import PyfuncModel
from .scripts.runs.history import with_history
from .scripts.training.events import StepEvents
from .scripts.training.handlers.ema import EMAHandler
from .scripts.training.handlers.pseudo_labels import PseudoLabelHandler
from .scripts.training.method import Batch, Losses, Method, Stage, Update
from .scripts.training.methods.blocks import Ramped, Taught
from .scripts.training.trainer import MethodTrainer
from .scripts.transforms.cropping import CropScanAread
from .scripts.transforms.loading import ReadGreyImaged
from .scripts.transforms.regions import SureRegionsd
from .scripts.transforms.restoring import ToSourceGridd

__all__ = [  # noqa: RUF022  They are grouped by use.
    "run",
    "load_model",
    "load_outliner",
    "open_scan",
    "Finding",
    "FrameResult",
    "Outliner",
    "Predictor",
    "Scan",
    "ScanResult",
    "UserError",
    "Workflow",
    # What a stored model names.
    "CropScanAread",
    "ReadGreyImaged",
    "SecondLookInferer",
    "SureRegionsd",
    "ToSourceGridd",
    "DinoSegmenter",
    "SwinUNet",
    "UNet",
    # What a method or a handler of your own needs.
    "Batch",
    "Losses",
    "Method",
    "Ramped",
    "Stage",
    "Taught",
    "Update",
    "EMAHandler",
    "MethodTrainer",
    "PseudoLabelHandler",
    "StepEvents",
    "cross_entropy",
    "dice_and_entropy",
    "hard_labels",
    "probabilities",
]


def load_model(
    model: str | PathLike[str] | None = None, *, device: str | None = None, tracking_uri: str | None = None
) -> Predictor:
    """Load a model; its `examine` then turns a scan into a `ScanResult`.

    Args:
        model: A run folder, its `model/`, `models:/name@alias` or `models:/name/3`. By default, the
            champion, else the installed model, else the only finished run.
        device: `cpu`, `cuda` or `cuda:N`. By default, CUDA if present.
        tracking_uri: The MLflow store. By default `MLFLOW_TRACKING_URI`, else SQLite in `runs/`.

    Raises:
        UserError: There is no such model, or it is damaged.
    """
    found = RegistryOptions(model=None if model is None else str(model), tracking_uri=tracking_uri).choose()
    return Predictor.of(found.model, choose_device(device))


def load_outliner(
    dataset_dir: str | PathLike[str] | None = None,
    *,
    weights_dir: str | PathLike[str] | None = None,
    device: str | None = None,
    **options: Any,
) -> Outliner:
    """Load the outliner; its `outline` then turns a box or clicks into a mask.

    Args:
        dataset_dir: Adapt it to the outlines of this folder's training images, which takes about a minute.
        weights_dir: Holds SAM 2.1-tiny, itself or in `sam2.1-hiera-tiny/`. By default it is downloaded once.
        device: `cpu`, `cuda` or `cuda:N`. By default, CUDA if present.
        **options: How `check` would read the folder, such as `labels_dir`, `labeled_ratio` and `seed`.

    Raises:
        UserError: The extra `studio` or the weights are missing, or the folder cannot be used.
    """
    outliner = Outliner.load(weights_dir, device=device)
    if dataset_dir is None:
        return outliner
    request = Request(find_workflow("check"), config_paths(()), {"dataset_dir": dataset_dir, **options})
    dataset = with_history(request.config().read(DatasetOptions), RUNS_DIR / "outliner")
    checked = check_folder(dataset)
    checked.inspection.announce()
    return outliner.adapted(training_examples(checked), seed=dataset.seed)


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
    return dispatch.run(Request(find_workflow(workflow), config_paths(config_file), options))


def _load_pyfunc(path: str) -> PyfuncModel:
    """Serve `mlflow.pyfunc.load_model`, which looks for this name."""
    return PyfuncModel(load_model(path, tracking_uri="none"))
