"""The report of `check`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ..dataset.check import Checked
from ..dataset.groups import advise_on_test, describe_identity, identical_files
from ..dataset.legend import class_names, class_of
from ..dataset.listed import SPLITS
from ..dataset.outlined import read_outlined
from ..errors import FileError
from ..formats.masks import PALETTE
from ..formats.outlines.region import UNKNOWN
from ..formats.scan import spread
from .overlays import IGNORED_COLOUR, overlay_uri
from .pages import Picture, frame_name, write_page

_PICTURES = 120


class ClassTotal(NamedTuple):
    """What one class, or the ignored pixels, cover in a folder. `labels` are its names in the files."""

    name: str
    colour: str
    pixels: int
    files: int
    labels: list[str]


def class_totals(checked: Checked) -> list[ClassTotal]:
    """Return the classes in order, then the ignored pixels if there are any."""
    found, legend = checked.inspection, checked.split.rules.legend
    pixels, files, names = Counter[int](), Counter[int](), class_names(legend)
    for marks in found.marks.values():
        own = sum((Counter({**m.class_px, UNKNOWN: m.ignored_px}) for m in marks.values()), Counter[int]())
        pixels.update(own)
        files.update(list(own))
    return [
        ClassTotal(
            name="(ignored)" if number == UNKNOWN else names[number],
            colour=f"#{bytes(IGNORED_COLOUR if number == UNKNOWN else PALETTE[number]).hex()}",
            pixels=pixels[number],
            files=files[number],
            labels=sorted(label for label in found.labels if class_of(label, legend) == number),
        )
        for number in [*range(1, len(names))] * bool(found.labels) + [UNKNOWN] * (UNKNOWN in pixels)
    ]


def write_check_page(output_dir: Path, checked: Checked, counts: Mapping[str, int]) -> None:
    """Write the problems, the counts, and a contact sheet of outlines on their images."""
    found, cases = checked.inspection, checked.split.cases
    facts = [found.facts[case.name] for case in cases]
    refused = found.refused
    tallies = {
        "Patient": Counter(
            next(iter(case.identities), "unknown").removeprefix("patient ").removeprefix("folder ")
            for case in cases
        ),
        "Scanner": Counter(item.scanner or "unknown" for item in facts),
        "Size (px)": Counter(f"{item.shape[1]} x {item.shape[0]}" for item in facts),
    }
    write_page(
        output_dir,
        "check.html",
        found.folder,
        facts={"Patients": describe_identity(cases)},
        counts=counts,
        advice=advise_on_test(cases),
        copies=identical_files(cases),
        problems=found.problems,
        unused={name: why for name, why in (found.failed | found.skipped).items() if name not in refused},
        splits={split: [case for case in cases if case.split == split] for split in SPLITS},
        classes=class_totals(checked),
        notes=list(filter(None, [checked.why_untrainable, *found.folder.notes])),
        tallies=tallies,
        pictures=list(_contact_sheet(checked)),
    )


def _contact_sheet(checked: Checked) -> Iterator[Picture]:
    """Draw an even sample of the outlined files, each on the frame with the most outlined."""
    cases = [case for case in checked.split.cases if checked.inspection.marks.get(case.name)]
    for case in (cases[index] for index in spread(len(cases), _PICTURES)):
        try:
            index, frame, truth = max(
                read_outlined(checked.split, case), key=lambda item: (item[2] > 0).sum()
            )
        except FileError:  # Its labels have no class numbers, which the page reports.
            continue
        name = frame_name(case.name, index, checked.inspection.facts[case.name].count)
        yield name, case.split, overlay_uri(frame, truth)
