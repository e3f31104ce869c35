"""One class number for each label, the same in every file of a folder."""

from collections.abc import Collection, Mapping

from ..errors import UserError
from ..formats.lists import fold
from ..formats.outlines.region import MAX_CLASS

_BACKGROUND = "background"
_EXAMPLE = "Say which are one class, as in --classes 'lesion=1+tumour,cyst=#00ff00'."


def parse_classes(text: str | None, otherwise: Mapping[str, int] | None = None) -> dict[str, int]:
    """Read `--classes`: classes in order between commas, each a name and, after `=`, its other labels."""
    if text is None:
        return dict(otherwise or {})
    legend: dict[str, int] = {}
    for item in text.split(","):
        labels = [_plain(label) for label in item.replace("=", "+", 1).split("+")]
        number = 0 if labels[0] == _BACKGROUND else 1 + max(legend.values(), default=0)
        for label in labels:
            if not label or number > MAX_CLASS or legend.setdefault(label, number) != number:
                raise UserError(f"--classes must name up to {MAX_CLASS} classes, each label once. {_EXAMPLE}")
    return legend


def fit_legend(labels: Collection[str], known: Mapping[str, int]) -> dict[str, int]:
    """Extend what `--classes` or a model knows to these labels, or raise `UserError` if that is a guess.

    Numbers stand for themselves. With nothing known, colours and names are each numbered in sorted order.
    """
    found = sorted({_plain(label) for label in labels} - {_BACKGROUND})
    numbers = [label for label in found if _is_number(label)]
    colours = [label for label in found if label.startswith("#")]
    names = [label for label in found if label not in numbers + colours]
    legend = {label: int(label) for label in numbers}
    for kind in (colours, names):
        legend |= {label: number for number, label in enumerate(kind, 1)}
    if known:
        new = [label for label in colours + names if label not in known]
        is_one_class = max(legend.values(), default=1) == max(known.values()) == 1
        if new and not is_one_class:
            raise UserError(f"The labels {', '.join(new)} are not among {', '.join(known)}. {_EXAMPLE}")
        return dict(known) | {label: number for label, number in legend.items() if label not in known}
    top = max(legend.values(), default=1)
    if top > MAX_CLASS or (top > 1 and sum(map(bool, (numbers, colours, names))) > 1):
        raise UserError(
            f"The outlines' labels ({', '.join(found[:40])}) do not make clear classes. {_EXAMPLE}"
        )
    return legend


def class_of(label: str, legend: Mapping[str, int]) -> int | None:
    """Return a label's class number, if it has one."""
    label = _plain(label)
    return legend.get(label, int(label) if _is_number(label) else 0 if label == _BACKGROUND else None)


def class_names(legend: Mapping[str, int], count: int) -> list[str]:
    """Name each of `count` classes, the background first."""
    names = {n: label for label, n in [*legend.items()][::-1] if not _is_number(label) and label[:1] != "#"}
    return [_BACKGROUND, *(names.get(n, "lesion" if count == 2 else f"class {n}") for n in range(1, count))]


def _plain(label: str) -> str:
    return fold(label).strip(" _")  # labelme writes `_background_`.


def _is_number(label: str) -> bool:
    return label.isdecimal() and 0 < int(label) <= MAX_CLASS
