"""The report of `check`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..dataset.check import Checked
from ..dataset.groups import advise_on_test, describe_identity, identical_files
from ..dataset.legend import class_of
from ..dataset.listed import SPLITS
from ..dataset.outlined import read_outlined
from ..errors import FileError
from ..formats.scan import spread
from .overlays import overlay_uri
from .pages import Picture, frame_name, write_page

_PICTURES = 120


def write_check_page(output_dir: Path, checked: Checked, counts: Mapping[str, int]) -> None:
    """Write the problems, the counts, and a contact sheet of outlines on their images."""
    found, cases = checked.inspection, checked.split.cases
    facts = [found.facts[case.name] for case in cases]
    refused = found.refused
    tallies = {
        "Patient": Counter(next(iter(case.identities), "unknown").removeprefix("patient ") for case in cases),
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
        labels={label: (class_of(label, checked.split.rules.legend), n) for label, n in found.labels.items()},
        tallies=tallies,
        pictures=list(_contact_sheet(checked)),
    )


def _contact_sheet(checked: Checked) -> Iterator[Picture]:
    """Draw an even sample of the outlined files, each on the frame with the most outlined."""
    cases = [case for case in checked.split.cases if case.name in checked.inspection.marks]
    for case in (cases[index] for index in spread(len(cases), _PICTURES)):
        try:
            index, frame, truth = max(
                read_outlined(checked.split, case), key=lambda item: (item[2] > 0).sum()
            )
        except FileError:  # Its labels have no class numbers, which the page reports.
            continue
        name = frame_name(case.name, index, checked.inspection.facts[case.name].count)
        yield name, case.split, overlay_uri(frame, truth)
