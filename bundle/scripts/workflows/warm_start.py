"""`--init_model`: starting a run from an earlier model."""

import logging
from typing import Any

from torch import nn

from ..errors import UserError
from ..registry.lookup import FoundModel

logger = logging.getLogger(__name__)


class EarlierModel:
    """Stands in for the recipe's `initial_weights`, and brings the model's network and transforms with it."""

    def __init__(self, found: FoundModel) -> None:
        self.found = found

    def layer(self) -> dict[str, Any]:
        """Return the config ids that the earlier model decides. The new outlines decide the class count."""
        parts = dict(self.found.model.metadata["parts"])
        if "num_classes" in parts["network_def"]:
            parts["network_def"] = parts["network_def"] | {"num_classes": "@num_classes"}
        image = self.found.model.metadata["network_data_format"]["inputs"]["image"]
        return parts | {
            "image_size": image["spatial_shape"],
            "initial_weights": self,
            "earlier_roles": "$@initial_weights.found.model.roles",
        }

    def __str__(self) -> str:
        """Name the weights for the run's settings: an alias or a folder may hold others tomorrow."""
        return self.found.model.provenance["run_key"]

    def __deepcopy__(self, memo: dict[int, object]) -> "EarlierModel":
        return self

    def load_into(self, network: nn.Module) -> None:
        """Copy the weights. With another number of classes, the output layer keeps its fresh ones."""
        earlier, fresh = self.found.model.weights, network.state_dict()
        unfit = {name for name in fresh | earlier if name not in fresh or name not in earlier}
        unfit = unfit or {name for name in fresh if fresh[name].shape != earlier[name].shape}
        if any(name not in fresh or "head" not in name.split(".") for name in unfit):
            raise UserError("--init_model does not fit network_def. Leave the network as that model has it.")
        if unfit:
            logger.info("--init_model has another number of classes, so its last layer starts anew.")
        network.load_state_dict(earlier | {name: fresh[name] for name in unfit})
