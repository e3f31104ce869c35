"""Polygons and other shapes from labelme, COCO and CVAT files."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ...errors import FileError, UserError, reading
from ..scan import Scan
from .drafts import is_untouched
from .region import OutlineRef, Region, check_shape, numbered_frame
from .shapes import Size, fill_box, fill_polygon, fill_runs

_TELLTALES = (b'"shapes"', b'"annotations"', b"<annotations")


@dataclass(frozen=True)
class Drawing:
    """The shapes on one image, each a label and a function that fills it on a frame of a given size.

    Attributes:
        size: The image's rows and columns, if the file states them.
        is_own_file: Whether the file is for this image alone. An export of a whole task also lists
            the images that nobody has looked at.
    """

    size: Size | None
    shapes: list[tuple[str, Callable[[Size], np.ndarray]]]
    is_own_file: bool = False
    is_untouched_draft: bool = False


def read_drawings(path: Path) -> dict[str, Drawing]:
    """Return a file's drawings by their images' names: none for other JSON or XML. May raise `FileError`."""
    with reading(path):
        status = path.stat()
        return _parse(path.absolute(), status.st_size, status.st_ctime_ns)


def annotation_regions(path: Path, scan: Scan, outline: OutlineRef) -> Iterator[Region]:
    """Fill the shapes that a file draws on one image."""
    drawings, name = read_drawings(path), outline.entry
    if name not in drawings and len(drawings) != 1:
        raise FileError(
            path, f"it has no labelme, COCO or CVAT outline of {scan.path.name}. Export it again."
        )
    drawing = drawings.get(name) or next(iter(drawings.values()))
    check_shape(path, drawing.size or scan.shape, scan)
    frame = numbered_frame(path, outline.frame, scan)
    for label, fill in drawing.shapes:
        if not (mask := fill(scan.shape)).any():
            raise FileError(path, f"a shape labelled {label!r} covers no pixel of {name}. Mend or delete it.")
        yield Region(frame, label, mask)


@lru_cache(maxsize=8)  # One export holds thousands of images. `stamp` makes an edited file a new one.
def _parse(path: Path, *stamp: int) -> dict[str, Drawing]:
    data = path.read_bytes()
    if not any(telltale in data.replace(b"\0", b"") for telltale in _TELLTALES):
        return {}
    if path.suffix.lower() == ".xml":
        return _from_cvat(ElementTree.fromstring(data))
    match content := json.loads(data):
        case {"shapes": list()}:
            return _from_labelme(content)
        case {"images": list(), "annotations": list()}:
            return _from_coco(content)
    return {}


def _size(rows: Any, columns: Any) -> Size | None:
    return (int(rows), int(columns)) if rows and columns else None


def _from_labelme(content: dict[str, Any]) -> dict[str, Drawing]:
    shapes = [(str(shape["label"]), partial(_fill_labelme, shape)) for shape in content["shapes"]]
    size = _size(content.get("imageHeight"), content.get("imageWidth"))
    return {
        content.get("imagePath") or "": Drawing(
            size, list(shapes), is_own_file=True, is_untouched_draft=is_untouched(content)
        )
    }


def _fill_labelme(shape: dict[str, Any], size: Size) -> np.ndarray:
    points = [complex(*point) for point in shape["points"]]
    match kind := shape.get("shape_type") or "polygon", points:
        case ("polygon", _) | ("rectangle", [_, _, _, _]):
            return fill_polygon(shape["points"], size)
        case "rectangle", [first, second]:
            return fill_box((first + second) / 2, second - first, size)
        case "circle", [centre, rim]:
            return fill_box(centre, 2 * abs(rim - centre) * (1 + 1j), size, oval=True)
    raise _unfillable(kind)


def _from_coco(content: dict[str, Any]) -> dict[str, Drawing]:
    names = {category["id"]: str(category["name"]) for category in content.get("categories", ())}
    shapes = defaultdict[Any, list[Any]](list)
    for item in content["annotations"]:
        label = names.get(item["category_id"], str(item["category_id"]))
        shapes[item["image_id"]].append((label, partial(_fill_coco, item.get("segmentation"))))
    return {
        image["file_name"]: Drawing(_size(image.get("height"), image.get("width")), shapes[image["id"]])
        for image in content["images"]
    }


def _fill_coco(segmentation: Any, size: Size) -> np.ndarray:
    match segmentation:
        case [_, *_]:
            return np.any([fill_polygon(polygon, size) for polygon in segmentation], axis=0)
        case {"counts": list(lengths)}:
            return fill_runs(lengths, (size[1], size[0])).T
    raise _unfillable("compressed mask" if segmentation else "bounding box")


def _from_cvat(root: ElementTree.Element) -> dict[str, Drawing]:
    if root.find("track") is not None:
        raise UserError("it holds tracks. Export the task as 'CVAT for images'.")
    return {
        image.attrib["name"]: Drawing(
            _size(image.get("height"), image.get("width")),
            [(shape.attrib["label"], partial(_fill_cvat, shape)) for shape in image if shape.tag != "tag"],
        )
        for image in root.findall("image")
    }


def _fill_cvat(shape: ElementTree.Element, size: Size) -> np.ndarray:
    def point(x: str, y: str) -> complex:
        return complex(float(shape.attrib[x]), float(shape.attrib[y]))

    degrees = float(shape.get("rotation", 0))
    match shape.tag:
        case "polygon":
            return fill_polygon(list(map(float, shape.attrib["points"].replace(";", ",").split(","))), size)
        case "box":
            first, second = point("xtl", "ytl"), point("xbr", "ybr")
            return fill_box((first + second) / 2, second - first, size, degrees=degrees)
        case "ellipse":
            return fill_box(point("cx", "cy"), 2 * point("rx", "ry"), size, degrees=degrees, oval=True)
        case "mask":
            top, left, rows, columns = (
                int(shape.attrib[name]) for name in ("top", "left", "height", "width")
            )
            patch = fill_runs(list(map(int, shape.attrib["rle"].split(","))), (rows, columns))
            return np.pad(patch, [(top, size[0] - top - rows), (left, size[1] - left - columns)])
    raise _unfillable(shape.tag)


def _unfillable(kind: str) -> UserError:
    return UserError(f"it has a {kind}, which is not read as an outline. Delete it, or draw it as a polygon.")
