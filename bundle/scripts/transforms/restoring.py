"""The first step of every model's postprocessing."""

from collections.abc import Hashable, Mapping
from typing import Any

from monai.data import MetaTensor
from monai.transforms import Compose, Invertd


class ToSourceGridd(Invertd):
    """Maps logits back through the preprocessing's resizes, crops and flips, onto the source's grid.

    Plain `Invertd` would undo `NormalizeIntensityd` too, treating class scores as the image's channels.

    Args:
        keys: The logits.
        preprocessing: The very object that prepared `image`.
    """

    def __init__(self, keys: str, preprocessing: Compose) -> None:
        steps = preprocessing.flatten().transforms
        intensity = [step for step in steps if type(step).__module__.startswith("monai.transforms.intensity")]
        self._passed_over = {type(step).__name__.removesuffix("d") for step in intensity}
        geometry = Compose([step for step in steps if step not in intensity])
        super().__init__(keys, geometry, orig_keys="image", nearest_interp=False)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        image = data["image"]
        moves = [record for record in image.applied_operations if record["class"] not in self._passed_over]
        moved = MetaTensor(image.as_tensor(), meta=image.meta, applied_operations=moves)
        return super().__call__({**data, "image": moved}) | {"image": image}
