"""The report of `inference`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..dataset.folder import Folder
from ..errors import FileError
from ..formats.kinds import open_scan
from ..formats.masks import read_mask
from ..formats.scan import spread
from ..prediction.flags import FLAGS, Reviewer
from ..results.tables import Row
from .overlays import overlay_uri
from .pages import Picture, frame_name, write_page

_PICTURES = 24
_SECTIONS = {
    "withheld": "Withheld, for a person to decide",
    "flagged": "Found, and flagged for a second look",
    "found": "Found",
    "none": "Nothing found",
}


def write_inference_page(
    output_dir: Path, *, folder: Folder, facts: Mapping[str, object], rows: Sequence[Row], reviewer: Reviewer
) -> None:
    """Write the files that failed, and an even sample of the scans of each outcome, the withheld first."""
    # Of a cine, the frame that speaks for it is a flagged one if there is any, and the largest such.
    done = sorted(
        (row for row in rows if row["status"] == "ok"), key=lambda r: (bool(r["review"]), r["area_px"])
    )
    scans = sorted({row["scan_id"]: row for row in done}.values(), key=lambda row: row["input"])
    sections: dict[str, list[Row]] = {title: [] for title in _SECTIONS.values()}
    for row in scans:
        sections[
            _SECTIONS["flagged" if row["outcome"] == "found" and row["review"] else row["outcome"]]
        ].append(row)
    reasons = Counter(
        flag for _, flag in {(r["scan_id"], flag) for r in done for flag in r["review"].split()}
    )
    tallies: dict[str, object] = {flag: reasons[flag] for flag in FLAGS}
    if not reviewer.familiarity:
        tallies["unfamiliar"] = "not judged: the model stores nothing to compare with"
    write_page(
        output_dir,
        "inference.html",
        folder,
        facts=facts,
        counts=Counter({(row["input"], row.get("scan_id")): row["status"] for row in rows}.values()),
        has_limits=reviewer.limits is not None,
        failed={row["input"]: row["message"] for row in rows if row["status"] == "failed"},
        reasons=[(flag, meaning, tallies[flag]) for flag, meaning in FLAGS.items()],
        sections={
            title: (len(own), list(_pictures(own, folder.root, output_dir)))
            for title, own in sections.items()
        },
    )


def _pictures(rows: Iterable[Row], root: Path, output_dir: Path) -> Iterator[Picture]:
    present = [row for row in rows if row["is_present"]]
    for row in (present[place] for place in spread(len(present), _PICTURES)):
        with suppress(FileError):  # The input may have changed or gone since it was segmented.
            scan, index = open_scan(root / row["input"]), row["frame"]
            masks, _ = read_mask(output_dir / row["mask"])
            if index < scan.count:
                uri = overlay_uri(next(scan.frames([index])), masks[index % len(masks)])
                presence = [] if row["presence"] is None else [f"presence {row['presence']:.2f}"]
                note = ", ".join([_size(row["lesions"]), *presence, *row["review"].split()])
                yield frame_name(row["input"], index, scan.count), note, uri


def _size(lesions: Sequence[Row]) -> str:
    if not lesions:
        return "nothing marked"
    unit = "mm" if "long_axis_mm" in lesions[0] else "px"
    axes = " x ".join(f"{lesions[0][f'{name}_axis_{unit}']:.{unit == 'mm':d}f}" for name in ("long", "short"))
    return f"{axes} {unit}" + (f" and {len(lesions) - 1} more" if lesions[1:] else "")
