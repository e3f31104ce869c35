"""The files in which an export says what its numbers and colours mean."""

import json
from pathlib import Path

import yaml

from ...errors import UserError, reading
from ..lists import read_text

YOLO_NAMES = (".yaml", ".yml", ".names", "classes.txt")
MASK_NAMES = ("dataset.json", "labelmap.txt")


def read_yolo_names(path: Path) -> list[str]:
    """Return the names of YOLO's classes in order: none for other YAML. May raise `FileError`."""
    text = read_text(path)
    if path.suffix.lower() not in (".yaml", ".yml"):
        return [line.strip() for line in text.splitlines() if line.strip()]
    with reading(path):
        content = yaml.load(text, yaml.BaseLoader)  # Every value stays text, so `no` is a name.
        names = content.get("names", []) if isinstance(content, dict) else []
        if isinstance(names, dict):
            names = [names.get(str(number)) for number in range(len(names))]
        if not isinstance(names, list) or not all(isinstance(name, str) and name.strip() for name in names):
            raise UserError("its `names` must name each class from 0 on, as in `names: [nodule, thyroid]`.")
        return [" ".join(name.split()) for name in names]


def read_mask_names(path: Path) -> dict[str, str]:
    """Return the name of each value in nnU-Net's `dataset.json`, or colour in CVAT's `labelmap.txt`."""
    with reading(path):
        if path.suffix.lower() == ".txt":
            lines = (line.strip() for line in read_text(path).splitlines())
            rows = (line.split(":") for line in lines if line and not line.startswith("#"))
            return {f"#{bytes(map(int, row[1].split(','))).hex()}": row[0] for row in rows}
        content = json.loads(path.read_bytes())
        labels = content.get("labels") if isinstance(content, dict) else None
        # nnU-Net 1 has the number first. A list of numbers is a union of classes, and names none.
        pairs = [(key, str(value)) for key, value in labels.items()] if isinstance(labels, dict) else []
        pairs = [pair[::-1] if pair[1].isdecimal() else pair for pair in pairs]
        return {str(int(number)): name for number, name in pairs if number.isdecimal()}
