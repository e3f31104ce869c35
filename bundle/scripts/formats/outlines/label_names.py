"""The files in which an export says what its numbers and colours mean, and which folders are held out."""

import json
from pathlib import Path
from typing import Any

import yaml

from ...errors import UserError, reading
from ..lists import SPLIT_WORDS, as_posix, read_text

_YAML = (".yaml", ".yml")
YOLO_NAMES = (*_YAML, ".names", "classes.txt")
MASK_NAMES = ("dataset.json", "labelmap.txt")


def read_yolo_names(path: Path) -> list[str]:
    """Return the names of YOLO's classes in order: none for other YAML. May raise `FileError`."""
    if path.suffix.lower() not in _YAML:
        return [line.strip() for line in read_text(path).splitlines() if line.strip()]
    with reading(path):
        names = _read_yaml(path).get("names", [])
        if isinstance(names, dict):
            names = [names.get(str(number)) for number in range(len(names))]
        if not isinstance(names, list) or not all(isinstance(name, str) and name.strip() for name in names):
            raise UserError("its `names` must name each class from 0 on, as in `names: [nodule, thyroid]`.")
        return [" ".join(name.split()) for name in names]


def read_yolo_folders(path: Path) -> dict[str, str]:
    """Return the split of each folder that YOLO's `data.yaml` names; of two, the earlier."""
    content, folders = _read_yaml(path) if path.suffix.lower() in _YAML else {}, dict[str, str]()
    for key, split in SPLIT_WORDS.items():
        for folder in own if isinstance(own := content.get(key), list) else [own]:
            if folder and isinstance(folder, str):
                folders.setdefault(as_posix(folder).removeprefix("../"), split)
    return folders


def read_mask_names(path: Path) -> dict[str, str]:
    """Return the name of each value in nnU-Net's `dataset.json`, or colour in CVAT's `labelmap.txt`."""
    with reading(path):
        if path.suffix.lower() == ".txt":
            rows = [line.strip().split(":") for line in read_text(path).splitlines()]
            rows = [row for row in rows if len(row) > 3 and not row[0].startswith("#")]
            return {f"#{bytes(map(int, row[1].split(','))).hex()}": row[0] for row in rows}
        content = json.loads(path.read_bytes(), parse_float=lambda text: text.removesuffix(".0"))
        labels = content.get("labels") if isinstance(content, dict) else None
        # nnU-Net 1 has the number first. A list of numbers is a union of classes, and names none.
        pairs = [(key, str(value)) for key, value in labels.items()] if isinstance(labels, dict) else []
        pairs = [pair[::-1] if pair[1].isdecimal() else pair for pair in pairs]
        return {str(int(number)): name for number, name in pairs if number.isdecimal()}


def _read_yaml(path: Path) -> dict[str, Any]:
    with reading(path):
        content = yaml.load(read_text(path), yaml.BaseLoader)  # Every value stays text, so `no` is a name.
    return content if isinstance(content, dict) else {}
