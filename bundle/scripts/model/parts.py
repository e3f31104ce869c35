"""The four config items that, with the weights, make a model, and the rule that keeps them plain data."""

from collections.abc import Callable
from pydoc import locate
from typing import Any

from monai.bundle import ComponentLocator
from monai.inferers import Inferer
from monai.transforms import Compose, RandomizableTrait, Transform
from torch import nn

from ..errors import UserError

PART_IDS = ("preprocessing", "network_def", "inferer", "postprocessing")
PREPROCESSING_REFERENCE = "@preprocessing"
"""The one reference that a stored model may hold: `ToSourceGridd` needs the very transforms it undoes."""

LOCATOR = ComponentLocator()
"""Finds MONAI's components by their bare names. Each new one would search all of MONAI again."""

# None of these reads or writes a file of the config's choosing, or calls code that the config names.
_SAFE_MODULES = (
    "sonoswitch.",
    "monai.inferers.inferer",
    "monai.networks.nets.",
    *(f"monai.transforms.{group}." for group in ("croppad", "intensity", "post", "spatial")),
)
_SAFE_UTILITIES = (
    "CastToTyped",
    "EnsureChannelFirstd",
    "EnsureTyped",
    "Identityd",
    "RepeatChanneld",
    "ToTensord",
)


def checked_parts(read: Callable[[str], Any]) -> dict[str, Any]:
    """Read each part by its id, refusing all but literal values and components that are safe to build."""
    parts = {}
    for id in PART_IDS:
        parts[id] = read(id)
        _check(parts[id], id)
    return parts


def _check(item: Any, where: str) -> None:
    if isinstance(item, dict):
        for key, value in item.items():
            if key == "_target_":
                _check_target(value, where)
            elif key.startswith("_") and key not in ("_desc_", "_disabled_"):
                raise UserError(f"A stored model cannot hold `{key}`, as {where} does.")
            else:
                _check(value, f"{where}#{key}")
    elif isinstance(item, list):
        for index, value in enumerate(item):
            _check(value, f"{where}#{index}")
    elif not _is_literal(item):
        raise UserError(f"A stored model holds only numbers and text, but {where} is {item!r}.")


def _is_literal(item: object) -> bool:
    if isinstance(item, str):
        return item == PREPROCESSING_REFERENCE or not item.startswith(("$", "@", "%"))
    return item is None or isinstance(item, int | float)


def _check_target(target: object, where: str) -> None:
    name = str(target)
    modules = LOCATOR.get_component_module_name(name)
    path = f"{modules[0] if isinstance(modules, list) else modules}.{name}" if modules else name
    component = locate(path) if path.startswith(("monai.", "sonoswitch.api.")) else None
    if component is Compose:
        return
    if not (
        isinstance(component, type)
        and issubclass(component, Transform | Inferer | nn.Module)
        and (component.__module__.startswith(_SAFE_MODULES) or component.__name__ in _SAFE_UTILITIES)
    ):
        raise UserError(
            f"{where} names {name}, which a stored model may not run. It may use the components of "
            "sonoswitch.api, and MONAI's networks, inferers and spatial, crop, intensity and post transforms."
        )
    if issubclass(component, RandomizableTrait):
        raise UserError(
            f"{where} names {name}, which is random. Put it in `augmentations`, inside a PerImage."
        )
