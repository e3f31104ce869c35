"""The model as MLflow's `pyfunc` flavour: the model folder, and a wheel of the package that loads it."""

import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ..formats.pictures import is_stack
from ..prediction.predictor import Predictor
from .wheel import WHEEL_NAME, write_wheel

MODEL_FOLDER = "data/model"
"""Where the model folder lies inside a registered version."""


def save_pyfunc(model_folder: Path, target: Path) -> None:
    """Wrap a run's `model/` for the registry. Unlike a `python_model`, this stores no pickle and no path."""
    import mlflow.pyfunc

    pins = [f"{name}=={version(name).partition('+')[0]}" for name in ("mlflow", "monai", "torch")]
    # Left on, these copy the working folder's pyproject.toml and uv.lock into the model.
    os.environ.update(MLFLOW_UV_AUTO_DETECT="false", MLFLOW_LOG_UV_FILES="false")
    mlflow.pyfunc.save_model(
        str(target),
        loader_module="sonoswitch.api",
        data_path=str(model_folder),
        # By its name, pip would take whatever a stranger has put on PyPI.
        pip_requirements=[f"./wheels/{WHEEL_NAME}", *pins],
    )
    write_wheel(target / "wheels")


class PyfuncModel:
    """What `mlflow.pyfunc.load_model` calls."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def predict(
        self, model_input: Any, params: dict[str, Any] | None = None
    ) -> np.ndarray | list[np.ndarray]:
        """Segment (H, W) or (H, W, 3 or 4) pixels, a stack of them, or a list of arrays.

        Paths are refused, since a served model must not open files that a request names.
        """
        if isinstance(model_input, list) and all(np.ndim(image) >= 2 for image in model_input):
            return [self.predictor.segment(np.asarray(image)) for image in model_input]
        pixels = np.asarray(model_input)
        if is_stack(pixels):  # Each is an image of its own, and not a frame of a cine.
            return np.stack([self.predictor.segment(image) for image in pixels])
        return self.predictor.segment(pixels)
