"""The XML of a "CVAT for images" export."""

from functools import partial
from xml.etree.ElementTree import Element

import numpy as np

from ...errors import UserError
from .shapes import (
    Drawing,
    Shape,
    Size,
    fill_box,
    fill_patch,
    fill_polygon,
    fill_runs,
    stated_size,
    unfillable,
)


def from_cvat(root: Element) -> dict[str, Drawing]:
    """Return each image's drawing, with its shapes by `z_order`."""
    if root.find("track") is not None:
        raise UserError("it holds tracks. Export the task as 'CVAT for images'.")
    drawings: dict[str, Drawing] = {}
    for image in root.findall("image"):
        drawn = sorted((s for s in image if s.tag != "tag"), key=lambda shape: int(shape.get("z_order", 0)))
        shapes: list[Shape] = [(shape.attrib["label"], partial(_fill, shape)) for shape in drawn]
        size, name = stated_size(image.get("height"), image.get("width")), image.attrib["name"]
        if name in drawings:
            raise UserError(f"it has two images named {name}. Export each task on its own.")
        drawings[name] = Drawing(size, shapes, subset=image.get("subset", ""))
    return drawings


def _fill(shape: Element, size: Size) -> np.ndarray:
    def point(x: str, y: str) -> complex:
        return complex(float(shape.attrib[x]), float(shape.attrib[y]))

    degrees = float(shape.get("rotation", 0))
    match shape.tag:
        case "polygon":
            return fill_polygon(shape.attrib["points"].replace(";", ",").split(","), size)
        case "box":
            first, second = point("xtl", "ytl"), point("xbr", "ybr")
            return fill_box((first + second) / 2, second - first, size, degrees=degrees)
        case "ellipse":
            return fill_box(point("cx", "cy"), 2 * point("rx", "ry"), size, degrees=degrees, oval=True)
        case "mask":
            top, left, rows, columns = (int(shape.attrib[key]) for key in ("top", "left", "height", "width"))
            lengths = list(map(int, shape.attrib["rle"].split(",")))
            return fill_patch(
                partial(fill_runs, lengths, (rows, columns)), (top, left), (rows, columns), size
            )
    raise unfillable(shape.tag)
