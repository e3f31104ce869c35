"""Draft outlines for labelme, sealed so that one that nobody has corrected can be told."""

import base64
import hashlib
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...files import write_json

_SEAL, _ACCEPTED = "sonoswitch_draft", "reviewed"


def write_draft(path: Path, frame: np.ndarray, polygons: Sequence[tuple[str, np.ndarray]]) -> None:
    """Write labelled (N, 2) x, y polygons with their frame inside, so that labelme needs no other file."""
    picture = io.BytesIO()
    Image.fromarray((255 * frame).round().astype(np.uint8)).save(picture, "PNG")
    shapes = [
        {"label": label, "points": points.tolist(), "group_id": None, "shape_type": "polygon", "flags": {}}
        for label, points in polygons
    ]
    content = {
        "version": "5.0.0",
        "flags": {_ACCEPTED: False},
        "shapes": shapes,
        "imagePath": f"{path.stem}.png",
        "imageData": base64.b64encode(picture.getvalue()).decode(),
        "imageHeight": frame.shape[0],
        "imageWidth": frame.shape[1],
    }
    write_json(path, content | {_SEAL: _seal(shapes)})


def is_untouched(content: Mapping[str, Any]) -> bool:
    """Say whether a labelme file, even if saved again, is a draft that nobody changed or accepted."""
    return content.get(_SEAL) == _seal(content["shapes"]) and not (content.get("flags") or {}).get(_ACCEPTED)


def _seal(shapes: Sequence[Mapping[str, Any]]) -> str:
    drawn = sorted(
        (str(shape["label"]), np.round(np.float64(shape["points"]), 1).tolist()) for shape in shapes
    )
    return hashlib.sha256(json.dumps(drawn).encode()).hexdigest()
