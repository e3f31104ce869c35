"""Draft outlines for labelme, sealed so that one that nobody has corrected can be told."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, PngImagePlugin

from ...files import atomic_write, write_json
from ..masks import png_text

_SEAL, _ACCEPTED = "sonoswitch_draft", "reviewed"


def write_draft(path: Path, frame: np.ndarray, polygons: Sequence[tuple[str, np.ndarray]]) -> None:
    """Write labelled (N, 2) x, y polygons, the largest at the bottom, and their frame beside them."""
    text = PngImagePlugin.PngInfo()
    text.add_text(_SEAL, "picture")
    with atomic_write(picture_of(path)) as stream:
        Image.fromarray((255 * frame).round().astype(np.uint8)).save(stream, "PNG", pnginfo=text)
    shapes = [
        {"label": label, "points": points.tolist(), "group_id": None, "shape_type": "polygon", "flags": {}}
        for label, points in sorted(polygons, key=lambda polygon: -np.ptp(polygon[1], axis=0).prod())
    ]
    content = {
        "version": "5.0.0",
        "flags": {_ACCEPTED: False},
        "shapes": shapes,
        "imagePath": picture_of(path).name,
        "imageData": None,
        "imageHeight": frame.shape[0],
        "imageWidth": frame.shape[1],
    }
    write_json(path, content | {_SEAL: _seal(shapes)})


def picture_of(draft: Path) -> Path:
    """Return where a draft's picture lies."""
    return draft.with_suffix(".png")


def is_draft_picture(path: Path) -> bool:
    """Say whether a file is the picture that was written beside a draft, and so neither a scan nor a mask."""
    return png_text(path, _SEAL) is not None


def is_untouched(content: Mapping[str, Any]) -> bool:
    """Say whether a labelme file, even if saved again, is a draft that nobody changed or accepted."""
    is_unchanged = _SEAL in content and content[_SEAL] == _seal(content["shapes"])
    return is_unchanged and not (content.get("flags") or {}).get(_ACCEPTED)


def _seal(shapes: Sequence[Mapping[str, Any]]) -> str:
    drawn = sorted(
        (str(shape["label"]), np.round(np.float64(shape["points"]), 1).tolist()) for shape in shapes
    )
    return hashlib.sha256(json.dumps(drawn).encode()).hexdigest()
