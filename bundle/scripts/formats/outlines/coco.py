"""COCO exports: polygons, and run lengths as lists or compressed."""

import re
from collections import defaultdict
from functools import partial, reduce
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask  # type: ignore[import-untyped]

from ...errors import UserError
from .region import IGNORE
from .shapes import WRONG_RUNS, Drawing, Shape, Size, fill_polygon, fill_runs, stated_size, unfillable

_COMPRESSED = re.compile(r"(?:[P-o]{0,6}[0-O])+")


def from_coco(content: dict[str, Any]) -> dict[str, Drawing]:
    """Return each image's drawing, with its shapes in the file's order.

    `iscrowd` does not mean ignored here, since CVAT sets it on every brushed shape.
    """
    names = {category["id"]: str(category["name"]) for category in content.get("categories", ())}
    shapes = defaultdict[Any, list[Shape]](list)
    for item in content["annotations"]:
        label = IGNORE if item.get("ignore") else names.get(item["category_id"], str(item["category_id"]))
        shapes[item["image_id"]].append((label, partial(_fill, item.get("segmentation"))))
    drawings: dict[str, Drawing] = {}
    for image in content["images"]:
        empty = Drawing(stated_size(image.get("height"), image.get("width")), [])
        drawings.setdefault(str(image["file_name"]), empty).shapes.extend(shapes.pop(image["id"], ()))
    if shapes:
        raise UserError(
            f"it outlines an image {next(iter(shapes))!r} that it does not list. Export it again."
        )
    return drawings


def _fill(segmentation: Any, size: Size) -> np.ndarray:
    match segmentation:
        case [_, *_]:
            return reduce(np.logical_or, (fill_polygon(polygon, size) for polygon in segmentation))
        case {"size": stated} if tuple(stated) != size:
            raise UserError(WRONG_RUNS)
        case {"counts": list(lengths)}:
            return fill_runs(lengths, (size[1], size[0])).T
        case {"counts": str(text)}:
            return _decompress(text, size)
    raise unfillable("bounding box")


def _decompress(text: str, size: Size) -> np.ndarray:
    """Pycocotools trusts its input: it reads past a cut string, and leaves what short runs miss unset."""
    if _COMPRESSED.fullmatch(text):
        runs: Any = {"size": list(size), "counts": text.encode()}
        mask = coco_mask.decode(runs)
        if coco_mask.encode(mask) == runs:
            return mask > 0
    raise UserError(WRONG_RUNS)
