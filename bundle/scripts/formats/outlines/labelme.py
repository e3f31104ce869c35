"""labelme's file for one image."""

import base64
import io
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from .drafts import is_untouched
from .shapes import Drawing, Shape, Size, fill_box, fill_patch, fill_polygon, stated_size, unfillable


def from_labelme(content: dict[str, Any]) -> dict[str, Drawing]:
    """Return the drawing under its image's name. The shapes are in the order in which they were drawn."""
    shapes: list[Shape] = [(str(shape["label"]), partial(_fill, shape)) for shape in content["shapes"]]
    size = stated_size(content.get("imageHeight"), content.get("imageWidth"))
    drawing = Drawing(size, shapes, is_own_file=True, is_untouched_draft=is_untouched(content))
    return {str(content.get("imagePath") or ""): drawing}


def _fill(shape: dict[str, Any], size: Size) -> np.ndarray:
    points = [complex(*point) for point in shape["points"]]
    match kind := str(shape.get("shape_type") or "polygon").lower(), points:
        case ("polygon", _) | ("rectangle" | "oriented_rectangle", [_, _, _, _]):
            return fill_polygon(shape["points"], size)
        case "rectangle", [first, second]:
            return fill_box((first + second) / 2, second - first, size)
        case "circle", [centre, rim]:
            return fill_box(centre, 2 * abs(rim - centre) * (1 + 1j), size, oval=True)
        case "mask", [first, second]:
            corner = int(min(first.imag, second.imag)), int(min(first.real, second.real))
            with Image.open(io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"]) as patch:
                return fill_patch(lambda: np.asarray(patch.convert("L")), corner, patch.size[::-1], size)
    raise unfillable(kind)
