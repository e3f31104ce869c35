"""Label Studio's JSON and JSON-MIN exports. Places are in percent of the image's sides."""

import cmath
import io
import math
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from ...errors import UserError
from ..pictures import SUFFIXES
from .shapes import WRONG_RUNS, Drawing, Size, fill_box, fill_polygon, stated_size, unfillable

_UNNAMED = "1"
_CHANNELS = 4


def from_label_studio(tasks: list[dict[str, Any]]) -> dict[str, Drawing]:
    """Return each image's drawing. A model's predictions and cancelled annotations are not in it."""
    drawings: dict[str, Drawing] = {}
    for task in tasks:
        regions = [region for region in _regions(task) if region.keys() & {"points", "x", "rle", "vertices"}]
        first = regions[0] if regions else {}
        size, name = stated_size(first.get("original_height"), first.get("original_width")), _image(task)
        shapes = drawings.setdefault(name, Drawing(size, [])).shapes
        shapes.extend((_label(region), partial(_fill, region)) for region in regions)
    return drawings


def _image(task: dict[str, Any]) -> str:
    """The project's template chooses the name of the field that holds the image's address."""
    data = task.get("data", task)
    for text in (data.get("image"), *data.values()):
        if isinstance(text, str):
            address = urlsplit(text)
            path = parse_qs(address.query).get("d", [unquote(address.path)])[0]
            if text == data.get("image") or path.lower().endswith(SUFFIXES):
                return path
    raise UserError(f"its task {task.get('id')} names no image. Export it again as JSON.")


def _regions(task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield regions as JSON-MIN has them. In full JSON, a shape and its label may be two results."""
    if "data" not in task:
        yield from (r for own in task.values() if isinstance(own, list) for r in own if isinstance(r, dict))
        return
    done = [item for item in task.get("annotations", ()) if not item.get("was_cancelled")]
    for annotation in [item for item in done if item.get("ground_truth")] or done:
        regions: dict[object, dict[str, Any]] = {}
        for place, result in enumerate(annotation["result"]):
            regions.setdefault(result.get("id", (place,)), {}).update(result | result.get("value", {}))
        yield from regions.values()


def _label(region: dict[str, Any]) -> str:
    match [label for key, labels in region.items() if key.endswith("labels") for label in labels]:
        case []:
            return _UNNAMED
        case [label]:
            return str(label)
    raise UserError("a region has several labels. Give it one.")


def _fill(region: dict[str, Any], size: Size) -> np.ndarray:
    def pixels(x: str, y: str) -> complex:
        return complex(region[x] * size[1], region[y] * size[0]) / 100

    degrees = region.get("rotation") or 0
    match region:
        case {"points": points}:
            return fill_polygon(points, size, unit=(size[1] / 100, size[0] / 100))
        case {"rle": list(data)}:
            return _brushed(bytes(data), size)
        case {"radiusX": _}:
            return fill_box(
                pixels("x", "y"), 2 * pixels("radiusX", "radiusY"), size, degrees=degrees, oval=True
            )
        case {"height": _}:  # A rectangle turns about its top left corner.
            sides = pixels("width", "height")
            centre = pixels("x", "y") + sides / 2 * cmath.rect(1, math.radians(degrees))
            return fill_box(centre, sides, size, degrees=degrees)
    raise unfillable("point or a line")


def _brushed(data: bytes, size: Size) -> np.ndarray:
    """Unpack the RGBA values of a brush layer: a header, then runs of one value or of several."""
    bits = io.BytesIO((np.unpackbits(np.frombuffer(data, np.uint8)) + ord("0")).tobytes())

    def read(width: int) -> int:
        if len(digits := bits.read(width)) < width:
            raise UserError(WRONG_RUNS)
        return int(digits, 2)

    count, depth, widths = read(32), read(5) + 1, [read(4) + 1 for _ in range(4)]
    if count != _CHANNELS * size[0] * size[1] or depth > 8:
        raise UserError(WRONG_RUNS)
    values = bytearray()
    while len(values) < count:
        is_repeat, length = read(1), read(widths[read(2)]) + 1
        values += bytes([read(depth)]) * length if is_repeat else bytes(read(depth) for _ in range(length))
    alpha = np.frombuffer(values, np.uint8, count).reshape(*size, _CHANNELS)[..., -1]
    return alpha > alpha.max() / 2
