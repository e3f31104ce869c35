"""The names of a folder's classes, kept as nnU-Net's `dataset.json`, which training reads."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path

from ..dataset.legend import BACKGROUND, class_names, class_of, plain
from ..errors import UserError
from ..files import exists, write_json
from ..formats.outlines.label_names import read_mask_names
from ..formats.outlines.region import MAX_CLASS

_NAME_LENGTH = 40


class Classes:
    """A legend that a person can add to.

    Args:
        folder: Where the outlines are saved.
        legend: The class number of each label so far.
        fixed: The labels that outline files or `--classes` spell out, and which so cannot be renamed.
        declared: What the folder's exports call each value of a mask.
    """

    def __init__(
        self, folder: Path, legend: Mapping[str, int], *, fixed: Collection[str], declared: Mapping[str, str]
    ) -> None:
        self.legend, self._path = dict(legend), folder / "dataset.json"
        own = read_mask_names(self._path) if exists(self._path) else {}
        self._fixed = {plain(label) for label in (*fixed, *(declared[v] for v in declared if v not in own))}
        self._declared = dict(declared)

    @property
    def names(self) -> list[str]:
        """The name of each class, the background first."""
        return class_names(self.legend)

    def name(self, number: int, name: str) -> None:
        """Rename a class, or add the next one. Raise `UserError` if outlines would be misread."""
        name, names = plain(name), self.names
        if not 0 < number <= min(len(names), MAX_CLASS):
            raise UserError(f"A folder has at most {MAX_CLASS} classes, numbered from 1.")
        if not (name[:1].isalpha() and name.isprintable() and len(name) <= _NAME_LENGTH):
            raise UserError(f"A class's name starts with a letter, and has up to {_NAME_LENGTH} characters.")
        if name in (*names[:number], *names[number + 1 :]) or class_of(name, self.legend) not in (
            None,
            number,
        ):
            raise UserError(f"The name {name!r} is taken.")
        if (old := self._label(number)) in self._fixed and old != name:
            raise UserError(f"The class {old!r} is named by other outlines or by --classes. Rename it there.")
        kept = {self._label(n) or names[n]: n for n in range(1, len(names)) if n != number}
        self.legend = {label: n for label, n in self.legend.items() if label != old} | kept | {name: number}
        self._declared.pop(str(number), None)
        self.declare()

    def declare(self) -> None:
        """Make sure that masks of class numbers are read as these classes, or raise `UserError`."""
        numbers = range(1, len(self.names))
        if any(class_of(str(number), self.legend) != number for number in numbers):
            raise UserError("--classes gives the masks' values other numbers, so new ones would be misread.")
        labels = {str(n): self._declared.get(str(n), label) for n in numbers if (label := self._label(n))}
        if not labels.items() <= self._declared.items():
            content = json.loads(self._path.read_bytes()) if exists(self._path) else {}
            self._declared |= labels
            named = {label: int(value) for value, label in self._declared.items() if value.isdecimal()}
            write_json(self._path, content | {"labels": {BACKGROUND: 0} | named})

    def _label(self, number: int) -> str:
        """Return the name or else the colour that stands for a class, if anything but its number does."""
        labels = [label for label, own in self.legend.items() if own == number and not label.isdecimal()]
        return min(labels, key=lambda label: label.startswith("#"), default="")
