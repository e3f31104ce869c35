"""A model as a bundle that needs no SonoSwitch: MONAI Label and MONAI Deploy cannot run on its Python."""

import json
from collections.abc import Mapping
from pydoc import locate
from typing import Any

from ..files import BUNDLE_ROOT
from .export import with_notes

MODULES = (
    "errors.py",
    "formats/grey.py",
    "formats/orientation.py",
    "formats/scan_area.py",
    "prediction/familiarity.py",
    "prediction/flags.py",
    "prediction/hosted.py",
    "transforms/cropping.py",
    "transforms/hosts.py",
    "transforms/regions.py",
    "transforms/restoring.py",
)
"""The files of `scripts/` that the bundle takes along. They import no others, and ruff holds them to 3.11."""


def bundle_files(metadata: Mapping[str, Any], torchscript: bytes) -> dict[str, bytes]:
    """Return the content of each of the bundle's files, by its path."""
    needed = {"nibabel", "pillow", "scikit-image", "scipy"}
    versions = {name: v for name, v in metadata["required_packages_version"].items() if name in needed}
    notes = {"metadata": {**metadata, "required_packages_version": versions}, "inference": _config(metadata)}
    packages = {f"{name.rpartition('/')[0] or '.'}/__init__.py" for name in MODULES}
    return {
        "models/model.ts": with_notes(torchscript, notes),
        **{f"configs/{name}.json": json.dumps(note, indent=2).encode() for name, note in notes.items()},
        **{
            f"scripts/{name}": (BUNDLE_ROOT / "scripts" / name).read_bytes() for name in (*MODULES, *packages)
        },
    }


def _config(metadata: Mapping[str, Any]) -> dict[str, Any]:
    judging = {
        "_target_": "scripts.prediction.hosted.ToHostd",
        "keys": "pred",
        "postprocessing": _relocated(metadata["parts"]["postprocessing"]),
        "review": json.dumps(metadata["review"]),  # MONAI would parse each number as an item.
    }
    return {
        "preprocessing": _relocated(metadata["parts"]["preprocessing"]),
        "inferer": {"_target_": "scripts.prediction.hosted.PresenceInferer"},
        "postprocessing": {"_target_": "Compose", "transforms": [judging]},
    }


def _relocated(item: Any) -> Any:
    """Name each of our components by its place in the bundle."""
    if isinstance(item, dict):
        return {key: _relocated(value) for key, value in item.items()}
    if isinstance(item, list):
        return [_relocated(value) for value in item]
    if item == "sonoswitch.api.ReadGreyImaged":
        return "scripts.transforms.hosts.FromHostd"
    if isinstance(item, str) and item.startswith("sonoswitch.api."):
        return f"{locate(item).__module__.removeprefix('sonoswitch.')}.{item.rpartition('.')[2]}"
    return item
