"""Telling which tool wrote a file of shapes, and painting the shapes as that tool does."""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from ...errors import FileError, reading
from ..scan import Scan
from . import yolo
from .coco import from_coco
from .cvat import from_cvat
from .label_studio import from_label_studio
from .labelme import from_labelme
from .region import OutlineRef, Region, check_shape, numbered_frame
from .shapes import Drawing

TOOLS = "labelme, COCO, CVAT or Label Studio"
_TELLTALES = (b'"shapes"', b'"annotations"', b"<annotations", b'"original_width"')
_MAX_LABELS = 64


def read_drawings(path: Path) -> dict[str, Drawing]:
    """Return a file's drawings by their images' names: none for other JSON or XML. May raise `FileError`."""
    with reading(path):
        status = path.stat()
        return _parse(path.absolute(), status.st_size, status.st_ctime_ns)


def is_drawn(path: Path) -> bool:
    """Say whether an outline file holds shapes, and not pixels."""
    return path.suffix.lower() in (".json", ".xml", yolo.SUFFIX)


def annotation_regions(path: Path, scan: Scan, outline: OutlineRef) -> Iterator[Region]:
    """Paint each shape over those below it, and yield what shows of each label. That may be nothing."""
    drawing = _drawing(path, scan, outline.entry)
    check_shape(path, drawing.size or scan.shape, scan)
    frame, canvas = numbered_frame(path, outline.frame, scan), np.zeros(scan.shape, dtype=np.uint8)
    inks = {label: ink for ink, label in enumerate(dict(drawing.shapes), 1)}
    if len(inks) > _MAX_LABELS:
        raise FileError(
            path, f"it has {len(inks)} labels on one image. Give the shapes of a class one label."
        )
    for label, fill in drawing.shapes:
        if not (mask := fill(scan.shape)).any():
            raise FileError(path, f"a shape labelled {label!r} covers no pixel. Mend or delete it.")
        canvas[mask] = inks[label]
    return (Region(frame, label, canvas == ink) for label, ink in inks.items())


def _drawing(path: Path, scan: Scan, entry: str) -> Drawing:
    if path.suffix.lower() == yolo.SUFFIX:
        return yolo.read_yolo(path, entry.splitlines())
    drawings = read_drawings(path)
    if entry not in drawings and len(drawings) != 1:
        raise FileError(path, f"it has no {TOOLS} outline of {scan.path.name}. Export it again.")
    return drawings.get(entry) or next(iter(drawings.values()))


@lru_cache(maxsize=8)  # One export holds thousands of images. `stamp` makes an edited file a new one.
def _parse(path: Path, *stamp: int) -> dict[str, Drawing]:
    data = path.read_bytes()
    if not any(telltale in data.replace(b"\0", b"") for telltale in _TELLTALES):
        return {}
    if path.suffix.lower() == ".xml":
        return from_cvat(ElementTree.fromstring(data))
    match content := json.loads(data):
        case {"shapes": list()}:
            return from_labelme(content)
        case {"images": list(), "annotations": list()}:
            return from_coco(content)
        case {"data": dict(), "annotations": list()}:
            return from_label_studio([content])
        case [{"data": dict()} | {"annotation_id": _}, *_]:
            return from_label_studio(content)
    return {}
