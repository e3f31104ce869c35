"""The stored model: a small MONAI bundle that names no file, folder or person, and holds no pixels."""

import copy
import io
import json
import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import monai
import numpy as np
import torch
import yaml
from monai.bundle import ConfigParser
from torch import nn

from ..data.cases import ROLES
from ..data.legend import class_names
from ..errors import UserError, root_cause
from ..evaluation.summary import headline
from ..files import BUNDLE_ROOT, atomic_write, check_format, write_json, write_text
from ..inference.predictor import Predictor
from .parts import checked_parts

FORMAT_VERSION = 1
METADATA, WEIGHTS = Path("configs/metadata.json"), Path("models/model.pt")

_CARD = """\
# SonoSwitch model

Segments {num_classes} classes, background included, in 2D ultrasound. It was trained with the recipe
`{recipe}` for {steps} steps, on {counts[labeled]} outlined and {counts[unlabeled]} unlabelled {kind}.

Test result: {result}

That figure holds only for images like the training site's. This is not a certified medical device.
Load the model with `sonoswitch.api.load_model`, or pass this folder as `--model`.
"""


@dataclass(frozen=True)
class StoredModel:
    """A model's metadata and tensors. Reading one runs no code from it.

    Attributes:
        metadata: MONAI's keys, with `format_version`, `classes`, `legend`, `parts` and `provenance`.
        weights: The network's state dict.
    """

    metadata: dict[str, Any]
    weights: dict[str, torch.Tensor]

    @classmethod
    def describe(
        cls,
        weights: Mapping[str, torch.Tensor],
        *,
        parts: Mapping[str, Any],
        input_shape: torch.Size,
        num_classes: int,
        legend: Mapping[str, int],
        provenance: Mapping[str, Any],
    ) -> "StoredModel":
        """Wrap trained weights. `input_shape` is the network's (C, H, W)."""
        metadata = json.loads((BUNDLE_ROOT / METADATA).read_bytes())
        classes = class_names(legend, num_classes)
        tensors, (channels, *size) = metadata["network_data_format"], input_shape
        tensors["inputs"]["image"].update(num_channels=channels, spatial_shape=size)
        channel_def = {str(number): name for number, name in enumerate(classes)}
        tensors["outputs"]["pred"].update(
            num_channels=num_classes, spatial_shape=size, channel_def=channel_def
        )
        metadata.update(
            monai_version=monai.__version__,
            pytorch_version=str(torch.__version__),
            numpy_version=np.__version__,
            format_version=FORMAT_VERSION,
            classes=classes,
            legend=legend,
            parts=parts,
            provenance=provenance,
        )
        return cls(metadata, {name: tensor.detach().cpu().contiguous() for name, tensor in weights.items()})

    @classmethod
    def read(cls, metadata_path: Path, weights_path: Path) -> "StoredModel":
        """Read and check a model's two files."""
        try:
            metadata = json.loads(metadata_path.read_bytes())
            check_format(metadata["format_version"], FORMAT_VERSION, metadata_path)
            metadata["parts"] = checked_parts(metadata["parts"].__getitem__)
            return cls(metadata, torch.load(weights_path, map_location="cpu", weights_only=True))
        except (
            OSError,
            ValueError,
            KeyError,
            TypeError,
            RuntimeError,
            EOFError,
            pickle.UnpicklingError,
        ) as error:
            raise UserError(
                f"{metadata_path} and {weights_path} are not a whole SonoSwitch model. Copy the model again. "
                f"({root_cause(error)})"
            ) from error

    @classmethod
    def open(cls, folder: Path) -> "StoredModel":
        """Read a model folder."""
        return cls.read(folder / METADATA, folder / WEIGHTS)

    @property
    def provenance(self) -> dict[str, Any]:
        """The recipe, budget, counts and scores, and the fingerprints of the images by their role."""
        return self.metadata["provenance"]

    @property
    def legend(self) -> dict[str, int]:
        """The class number of each label in the outlines that it was trained on."""
        return self.metadata.get("legend", {})

    @property
    def roles(self) -> dict[str, str]:
        """The closest part that each image, by its fingerprint, played in making this model."""
        fingerprints = self.provenance["fingerprints"]
        return {fingerprint: role for role in reversed(ROLES) for fingerprint in fingerprints[role]}

    def write(self, folder: Path) -> None:
        """Write the model folder. The metadata goes last, so that its presence means a whole model."""
        content = io.BytesIO()
        torch.save(self.weights, content)
        with atomic_write(folder / WEIGHTS) as stream:
            stream.write(content.getbuffer())
        write_text(
            folder / "configs/inference.yaml", yaml.safe_dump(self._inference_config(), sort_keys=False)
        )
        write_text(folder / "docs/README.md", self._card())
        write_json(folder / METADATA, self.metadata)

    def load_into(self, network: nn.Module) -> None:
        """Give a network these weights, all of which must fit."""
        try:
            network.load_state_dict(self.weights)
        except RuntimeError as error:
            raise UserError(
                "The model's weights do not fit network_def. Leave it as the model has it."
            ) from error

    def predictor(self, device: torch.device) -> Predictor:
        """Build the model as it was stored."""
        part = ConfigParser(copy.deepcopy(self.metadata["parts"])).get_parsed_content
        self.load_into(part("network_def"))
        return Predictor(
            preprocessing=part("preprocessing"),
            network=part("network_def"),
            inferer=part("inferer"),
            postprocessing=part("postprocessing"),
            device=device,
        )

    def _inference_config(self) -> dict[str, Any]:
        options = {"dataset_dir": None, "output_dir": None, "device": None}
        run = {"_target_": "sonoswitch.api.run", "workflow": "inference", "model": "@bundle_root"}
        run |= {name: f"@{name}" for name in options}
        return {"bundle_root": ".", **options, **self.metadata["parts"], "inference": run}

    def _card(self) -> str:
        return _CARD.format(
            num_classes=len(self.metadata["classes"]),
            kind="synthetic phantoms" if self.provenance["synthetic"] else "images",
            result=headline(self.provenance["test"]),
            **self.provenance,
        )
