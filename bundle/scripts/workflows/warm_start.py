"""`--init_model`: starting a run from an earlier model."""

import copy
import logging
from typing import Any

from torch import nn

from ..errors import UserError
from ..registry.lookup import FoundModel

logger = logging.getLogger(__name__)

_INHERITED_IDS = ("preprocessing", "network_def", "inferer")


class EarlierModel:
    """Stands in for the recipe's `initial_weights`, and brings the model's network and transforms with it."""

    def __init__(self, found: FoundModel) -> None:
        self.found = found

    def layer(self) -> dict[str, Any]:
        """Return the config ids that the earlier model decides. The new outlines decide the rest."""
        model = self.found.model
        parts = {id: copy.deepcopy(model.metadata["parts"][id]) for id in _INHERITED_IDS}
        if "num_classes" in parts["network_def"]:
            parts["network_def"]["num_classes"] = "@num_classes"
        for step in parts["preprocessing"].get("transforms", ()):
            if step["_target_"].endswith("CropScanAread") and not step.get("_disabled_"):
                step["_disabled_"] = "$not @crop"
        return parts | {
            "image_size": model.metadata["network_data_format"]["inputs"]["image"]["spatial_shape"],
            "initial_weights": self,
            "model_roles": "$@initial_weights.found.model.roles",
            "model_legend": "$@initial_weights.found.model.legend",
        }

    def __str__(self) -> str:
        """Name the weights for the run's settings: an alias or a folder may hold others tomorrow."""
        return self.found.model.provenance["run_key"]

    def __deepcopy__(self, memo: dict[int, object]) -> "EarlierModel":
        return self

    def load_into(self, *networks: nn.Module) -> None:
        """Start each network from the earlier weights."""
        for network in networks:
            self._copy_into(network)

    def _copy_into(self, network: nn.Module) -> None:
        """Copy the weights. With another number of classes, the output layer keeps its fresh ones."""
        earlier, fresh = self.found.model.weights, network.state_dict()
        unfit = {name for name in fresh.keys() & earlier.keys() if fresh[name].shape != earlier[name].shape}
        if fresh.keys() != earlier.keys() or any("head" not in name.split(".") for name in unfit):
            raise UserError("--init_model does not fit network_def. Leave the network as that model has it.")
        if unfit:
            logger.info("--init_model has another number of classes, so its last layer starts anew.")
        network.load_state_dict(earlier | {name: fresh[name] for name in unfit})
