"""Outcomes inside MONAI Label and MONAI Deploy, which run only a bundle's transforms and inferer."""

import json
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import torch
from monai.data import MetaTensor
from monai.inferers import Inferer
from monai.transforms import MapTransform

from ..errors import UserError
from ..transforms.hosts import LAYOUT
from .flags import Reviewer, confidence_of, touches_edge


class PresenceInferer(Inferer):
    """Gives the logits of an exported `model.ts`, with its `presence` and `features` in their metadata."""

    def __call__(self, inputs: torch.Tensor, network: Any, *args: Any, **kwargs: Any) -> torch.Tensor:
        script = getattr(network, "predictor", network)  # MONAI Deploy wraps it.
        outputs = script.outputs(inputs.as_subclass(torch.Tensor))
        logits = MetaTensor(outputs.pop("pred"))
        logits.meta = {name: value.detach().cpu() for name, value in outputs.items()}
        logits.is_batch = True  # So an image's logits take their own share of the metadata.
        return logits


class ToHostd(MapTransform):
    """Runs a model's postprocessing, and adds the `outcome`, `presence` and `flags` as `result`.

    Args:
        keys: The logits, from a `PresenceInferer`.
        postprocessing: Turns them into (1, H, W) class numbers.
        review: The `review` of the model's metadata, as JSON.

    Raises:
        UserError: For a withheld scan, unless a person will see the mask. An empty one would call it normal.
    """

    def __init__(self, keys: str, postprocessing: Callable[[dict[Hashable, Any]], Any], review: str) -> None:
        super().__init__(keys)
        self.postprocessing, self.reviewer = postprocessing, Reviewer.stored(json.loads(review))

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        (key,), image, layout = self.keys, data["image"], data[LAYOUT]
        logits, presence = data[key].as_tensor().detach().cpu(), float(data[key].meta["presence"])
        mask, _, outcome, flags = self.reviewer.judge(
            self.postprocessing(dict(data))[key].cpu().numpy(),
            presence=presence,
            confidence=confidence_of(logits[None]).item(),
            features=data[key].meta["features"].numpy(),
            at_edge=lambda: touches_edge(image.as_tensor(), logits),
        )
        if outcome == "withheld" and not layout.is_reviewed:
            raise UserError("The result is withheld: a person must decide whether this scan shows a lesion.")
        result = {"outcome": outcome, "presence": presence, "flags": flags}
        image.meta.update({**layout.meta, **result})  # MONAI Deploy holds on to this very tensor.
        return {**data, key: layout.laid_out(mask), "result": result}
