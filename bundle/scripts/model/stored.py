"""The stored model: a small MONAI bundle that names no file, folder or person, and holds no pixels."""

import copy
import hashlib
import json
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import monai
import numpy as np
import torch
import yaml
from monai.bundle import ConfigParser

from ... import __version__
from ..dataset.cases import ROLES
from ..dataset.legend import class_names
from ..errors import UserError, root_cause
from ..files import BUNDLE_ROOT, check_format, write_json, write_text
from ..tensor_files import is_intact, load_tensors, save_tensors
from .parts import LOCATOR, PART_IDS, checked_parts

FORMAT_VERSION = 3
METADATA, WEIGHTS = Path("configs/metadata.json"), Path("models/model.pt")


@dataclass(frozen=True)
class StoredModel:
    """A model's metadata and tensors. Reading one runs no code from it.

    Attributes:
        metadata: MONAI's keys, with `format_version`, `classes`, `legend`, `parts`, `review` and
            `provenance`.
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
        review: Mapping[str, Any],
        provenance: Mapping[str, Any],
    ) -> StoredModel:
        """Wrap trained weights. `input_shape` is the network's (C, H, W)."""
        metadata = json.loads((BUNDLE_ROOT / METADATA).read_bytes())
        classes = class_names(legend, num_classes)
        tensors, (channels, *size) = metadata["network_data_format"], input_shape
        tensors["inputs"]["image"].update(num_channels=channels, spatial_shape=size)
        channel_def = {str(number): name for number, name in enumerate(classes)}
        tensors["outputs"]["pred"].update(
            num_channels=num_classes, spatial_shape=size, channel_def=channel_def
        )
        metadata["required_packages_version"]["sonoswitch"] = __version__
        metadata.update(
            monai_version=monai.__version__,
            pytorch_version=str(torch.__version__),
            numpy_version=np.__version__,
            format_version=FORMAT_VERSION,
            classes=classes,
            legend=legend,
            parts=parts,
            review=review,
            provenance=provenance,
        )
        return cls(metadata, {name: tensor.detach().cpu().contiguous() for name, tensor in weights.items()})

    @classmethod
    def read(cls, metadata_path: Path, weights_path: Path) -> StoredModel:
        """Read and check a model's two files."""
        try:
            metadata = read_metadata(metadata_path)
            metadata["parts"] = checked_parts(metadata["parts"].__getitem__)
            if not is_intact(weights_path):
                raise ValueError("the weights do not match their checksums")
            return cls(metadata, load_tensors(weights_path))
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
    def open(cls, folder: Path) -> StoredModel:
        """Read a model folder."""
        return cls.read(folder / METADATA, folder / WEIGHTS)

    @property
    def provenance(self) -> dict[str, Any]:
        """The recipe, budget, counts and scores, and the fingerprints of the images by their role."""
        return self.metadata["provenance"]

    @property
    def classes(self) -> list[str]:
        """The name of each class, the background first."""
        return self.metadata["classes"]

    @property
    def labels(self) -> list[str]:
        """For each class, a label that joins it when an outline is added to the training folder."""
        if len(self.classes) == 2:
            return self.classes
        own = {number: label for label, number in reversed(self.legend.items())}
        return [own.get(number, str(number)) for number in range(len(self.classes))]

    @property
    def key(self) -> str:
        """Tells it from any other by its run and its parts: an alias moves, and an overlay changes masks."""
        described = [self.provenance["run_key"], *(self.metadata["parts"][id] for id in PART_IDS)]
        return hashlib.sha256(json.dumps(described, default=str).encode()).hexdigest()[:16]

    @property
    def legend(self) -> dict[str, int]:
        """The class number of each label in the outlines that it was trained on."""
        return self.metadata["legend"]

    @property
    def roles(self) -> dict[str, str]:
        """The closest part that each image, by its fingerprint, played in making this model."""
        fingerprints = self.provenance["fingerprints"]
        return {fingerprint: role for role in reversed(ROLES) for fingerprint in fingerprints[role]}

    def write(self, folder: Path, *, card: str) -> None:
        """Write the model folder. The metadata goes last, so that its presence means a whole model."""
        save_tensors(folder / WEIGHTS, self.weights)
        write_text(
            folder / "configs/inference.yaml", yaml.safe_dump(self._inference_config(), sort_keys=False)
        )
        write_text(folder / "docs/README.md", card)
        write_json(folder / METADATA, self.metadata)

    def install(self, folder: Path) -> None:
        """Make this the model in a bundle's `models/`. A kill leaves none, and never halves of two."""
        (folder / WEIGHTS.name).unlink(missing_ok=True)
        write_json(folder / METADATA.name, self.metadata)
        save_tensors(folder / WEIGHTS.name, self.weights)

    def edited(self, content: Mapping[str, Any]) -> StoredModel:
        """Return the same weights between the parts of a config, which overlays may have changed."""
        return replace(self, metadata=self.metadata | {"parts": content})

    def build(self) -> dict[str, Any]:
        """Build each part, the network with its weights."""
        parser = ConfigParser(copy.deepcopy(self.metadata["parts"]))
        parser.locator = LOCATOR
        try:
            parts = {id: parser.get_parsed_content(id) for id in PART_IDS}
            parts["network_def"].load_state_dict(self.weights)
        except (RuntimeError, ValueError, KeyError, ImportError) as error:
            raise UserError(
                f"The model cannot be built, or its weights do not fit network_def. {root_cause(error)}"
            ) from error
        return parts

    def _inference_config(self) -> dict[str, Any]:
        options = {"dataset_dir": None, "output_dir": None, "device": None}
        run = {"_target_": "sonoswitch.api.run", "workflow": "inference", "model": "@bundle_root"}
        run |= {name: f"@{name}" for name in options}
        return {"bundle_root": ".", **options, **self.metadata["parts"], "inference": run}


def read_metadata(path: Path) -> dict[str, Any]:
    """Read a model's metadata, unless a later release wrote it."""
    metadata = json.loads(path.read_bytes())
    check_format(metadata["format_version"], FORMAT_VERSION, path)
    return metadata
