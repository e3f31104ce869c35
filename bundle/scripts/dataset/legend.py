"""One class number for each label, the same in every file of a folder."""

from collections.abc import Collection, Mapping

from ..errors import UserError
from ..formats.lists import fold
from ..formats.outlines.region import IGNORE, MAX_CLASS, UNKNOWN, WHITE

BACKGROUND = "background"
_WHITE = str(WHITE)
_VOC_VOID = "#e0e0c0"
_RESERVED = {BACKGROUND: 0} | dict.fromkeys((IGNORE, "ignored", "void", str(UNKNOWN), _VOC_VOID), UNKNOWN)
_EXAMPLE = "Say which are one class, as in --classes 'lesion=1+tumour,cyst=#00ff00'."


def parse_classes(text: str) -> dict[str, int]:
    """Read `--classes`: classes in order between commas, each a name and, after `=`, its other labels."""
    legend: dict[str, int] = {}
    for item in text.split(","):
        labels = [plain(label) for label in item.replace("=", "+", 1).split("+")]
        number = _RESERVED.get(labels[0], 1 + _top(legend))
        for label in labels:
            if not label or number > MAX_CLASS or legend.setdefault(label, number) != number:
                raise UserError(f"--classes must name up to {MAX_CLASS} classes, each label once. {_EXAMPLE}")
    return legend


def starting_legend(
    classes: str | None, model: Mapping[str, int], names: Mapping[str, str]
) -> dict[str, int]:
    """Return what is known before an outline is read: `--classes` or else a model's, and an export's `names`.

    What a model's own masks ignored says nothing about these: their white may be the lesion.
    """
    given = {} if classes is None else parse_classes(classes)
    legend = dict(given) if _top(given) else {label: n for label, n in model.items() if n != UNKNOWN} | given
    is_open = not _top(legend)
    for value in (value for value in names if value not in (*given, "0", "#000000")):
        name = plain(names[value])
        if is_open and class_of(name, legend) is None:
            legend[name] = int(value) if _is_number(value) else 1 + _top(legend)
        if (number := class_of(name, legend)) is not None:
            legend[value] = number
    if _top(legend) > MAX_CLASS:
        raise UserError(f"The export names more than {MAX_CLASS} classes. {_EXAMPLE}")
    return legend


def fit_legend(files: Mapping[str, Collection[str]], known: Mapping[str, int]) -> dict[str, int]:
    """Extend what is known to some labels, given each one's files. Raise `UserError` if that is a guess.

    Numbers stand for themselves. With no class known, colours and names are each numbered in sorted order.
    """
    known = dict(known) | ({_WHITE: UNKNOWN} if _WHITE not in known and _is_white_ignored(files) else {})
    labels = {"1" if label == _WHITE and label not in known else label for label in map(plain, files)}
    found = sorted(label for label in labels if known.get(label, _RESERVED.get(label, 1)) > 0)
    numbers = [label for label in found if _is_number(label)]
    colours = [label for label in found if label.startswith("#")]
    names = [label for label in found if label not in numbers + colours]
    legend = {label: int(label) for label in numbers}
    for kind in (colours, names):
        legend |= {label: number for number, label in enumerate(kind, 1)}
    if _top(known):
        new = [label for label in colours + names if label not in known]
        if new and not _top(legend) == _top(known) == 1:
            raise UserError(f"The labels {', '.join(new)} are not among {', '.join(known)}. {_EXAMPLE}")
    elif _top(legend) > MAX_CLASS or (_top(legend) > 1 and sum(map(bool, (numbers, colours, names))) > 1):
        raise UserError(
            f"The outlines' labels ({', '.join(found[:40])}) do not make clear classes. {_EXAMPLE}"
        )
    return known | {label: number for label, number in legend.items() if label not in known}


def class_of(label: str, legend: Mapping[str, int]) -> int | None:
    """Return a label's class number, if it has one: 0 for the background, `UNKNOWN` if it is ignored."""
    label = plain(label)
    label = "1" if label == _WHITE and label not in legend else label
    return legend.get(label, int(label) if _is_number(label) else _RESERVED.get(label))


def class_names(legend: Mapping[str, int], count: int | None = None) -> list[str]:
    """Name each of `count` classes, the background first. By default they are all that the legend has."""
    count = count or 1 + max(1, _top(legend))
    names = {n: label for label, n in [*legend.items()][::-1] if not _is_number(label) and label[:1] != "#"}
    return [BACKGROUND, *(names.get(n, "lesion" if count == 2 else f"class {n}") for n in range(1, count))]


def plain(label: str) -> str:
    """Return a label without its letter case, and without labelme's underscores, as in `_background_`."""
    return " ".join(fold(label).split()).strip(" _")


def _is_white_ignored(files: Mapping[str, Collection[str]]) -> bool:
    """Beside class numbers, 255 marks ignored pixels, as in Pascal VOC. Alone it is the lesion."""
    numbered = {file for label, own in files.items() if _is_number(label) for file in own}
    white = set(files.get(_WHITE, ()))
    if white & numbered and len(white - numbered) >= len(numbered):
        raise UserError(
            f"The value 255 stands alone in {min(white - numbered)}, but beside class numbers in "
            f"{min(white & numbered)}. Give --classes 'lesion=1+255' or --classes 'ignore=255'."
        )
    return bool(white & numbered)


def _top(legend: Mapping[str, int]) -> int:
    return max([0, *legend.values()])


def _is_number(label: str) -> bool:
    return label.isdecimal() and len(label) < 9 and 0 < int(label) <= MAX_CLASS
