"""The model as MLflow's `pyfunc` flavour: the model folder, and a wheel of the package that loads it."""

import os
import warnings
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
    from mlflow.types import ParamSchema, ParamSpec

    pins = [f"{name}=={version(name).partition('+')[0]}" for name in ("mlflow", "monai", "torch")]
    # Left on, these copy the working folder's pyproject.toml and uv.lock into the model.
    os.environ.update(MLFLOW_UV_AUTO_DETECT="false", MLFLOW_LOG_UV_FILES="false")
    signature = mlflow.models.ModelSignature(params=ParamSchema([ParamSpec("outcome", "boolean", False)]))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*input example")  # A model holds no pixels.
        mlflow.pyfunc.save_model(
            str(target),
            loader_module="sonoswitch.api",
            data_path=str(model_folder),
            signature=signature,
            # By its name, pip would take whatever a stranger has put on PyPI.
            pip_requirements=[f"./wheels/{WHEEL_NAME}", *pins],
        )
    write_wheel(target / "wheels")


class PyfuncModel:
    """What `mlflow.pyfunc.load_model` calls."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        """Segment (H, W) or (H, W, 3 or 4) pixels, a stack of them, or a list of arrays.

        With the parameter `outcome`, each image gives a dict with its mask and what the model makes of it.
        Paths are refused, since a served model must not open files that a request names.
        """
        with_outcome = (params or {}).get("outcome")
        answer = self._judged if with_outcome else self.predictor.segment
        if isinstance(model_input, list) and all(np.ndim(image) >= 2 for image in model_input):
            return [answer(np.asarray(image)) for image in model_input]
        pixels = np.asarray(model_input)
        if not is_stack(pixels):
            return answer(pixels)
        answers = [answer(image) for image in pixels]  # Each is an image of its own, and not a cine's frame.
        return answers if with_outcome else np.array(answers)

    def _judged(self, pixels: np.ndarray) -> dict[str, Any]:
        result = self.predictor.examine(pixels)
        mask = result.masks[0] if len(result.frames) == 1 else result.masks
        return {"outcome": result.outcome, "presence": result.presence, "flags": result.flags, "mask": mask}
