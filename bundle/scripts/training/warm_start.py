"""`--init_model`: starting a run from an earlier model."""

import copy
import logging
from typing import Any

from torch import nn

from ..errors import UserError
from ..model.stored import StoredModel

logger = logging.getLogger(__name__)

_INHERITED_IDS = ("preprocessing", "network_def", "inferer")


class EarlierModel:
    """Stands in for the recipe's `initial_weights`, and brings the model's network and transforms with it."""

    def __init__(self, model: StoredModel) -> None:
        self.model = model

    def layer(self) -> dict[str, Any]:
        """Return the config ids that the earlier model decides. The new outlines decide the rest."""
        model = self.model
        parts = {id: copy.deepcopy(model.metadata["parts"][id]) for id in _INHERITED_IDS}
        if "num_classes" in parts["network_def"]:
            parts["network_def"]["num_classes"] = "@num_classes"
        for step in parts["preprocessing"].get("transforms", ()):
            if step["_target_"].endswith("CropScanAread") and not step.get("_disabled_"):
                step["_disabled_"] = "$not @crop"
        return parts | {
            "image_size": model.metadata["network_data_format"]["inputs"]["image"]["spatial_shape"],
            "initial_weights": self,
        }

    def __str__(self) -> str:
        """Name the weights for the run's settings: an alias or a folder may hold others tomorrow."""
        return self.model.provenance["run_key"]

    def __deepcopy__(self, memo: dict[int, object]) -> EarlierModel:
        return self

    def load_into(self, first: nn.Module, *peers: nn.Module) -> None:
        """Copy the weights. The output layer stays fresh for another number of classes, and in the peers."""
        if not self.model.provenance.get("has_screen"):
            logger.warning(
                "--init_model has no screen for normal scans, so the new model will have none either."
            )
        earlier, fresh = self.model.weights, first.state_dict()
        body = {name: weight for name, weight in earlier.items() if "head" not in name.split(".")}
        if fresh.keys() != earlier.keys() or any(fresh[name].shape != body[name].shape for name in body):
            raise UserError("--init_model does not fit network_def. Leave the network as that model has it.")
        fits = all(fresh[name].shape == earlier[name].shape for name in fresh)
        if not fits:
            logger.info("--init_model has another number of classes, so its last layer starts anew.")
        first.load_state_dict(earlier if fits else body, strict=False)
        for peer in peers:  # Equal peers would have nothing to teach each other.
            peer.load_state_dict(body, strict=False)
