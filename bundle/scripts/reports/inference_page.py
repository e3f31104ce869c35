"""The report of `inference`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from ..dataset.folder import Folder
from ..errors import FileError
from ..formats.kinds import open_scan
from ..formats.masks import read_mask
from ..formats.scan import spread
from ..prediction.flags import FLAGS, Reviewer
from ..results.tables import Row, is_reported, list_findings
from .figures import area_over_time
from .overlays import overlay_uri
from .pages import Picture, frame_name, write_page

_PICTURES, _CINES, _FINDINGS_OF_A_CINE = 24, 12, 3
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
    by_scan = defaultdict(list)
    for row in (row for row in rows if row["status"] == "ok"):
        by_scan[row["scan_id"]].append(row)
    scans = [_speaker(own) for own in by_scan.values()]
    sections: dict[str, list[Row]] = {title: [] for title in _SECTIONS.values()}
    for row in scans:
        sections[
            _SECTIONS["flagged" if row["outcome"] == "found" and row["review"] else row["outcome"]]
        ].append(row)
    reasons = Counter(flag for row in scans for flag in row["review"].split())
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
        cines=_cines(rows, folder.root, output_dir),
        sections={
            title: (len(own), list(_pictures(own, folder.root, output_dir)))
            for title, own in sections.items()
        },
    )


def _speaker(frames: Sequence[Row]) -> Row:
    """Return the row that stands for a scan, with all its flags: the best frame of its largest lesion."""
    best = next(iter(list_findings(frames)), None)
    flags = " ".join(flag for flag in FLAGS if any(flag in row["review"].split() for row in frames))
    return (best or max(frames, key=lambda row: row["area_px"])) | {"review": flags}


def _cines(rows: Sequence[Row], root: Path, output_dir: Path) -> tuple[int, list[Row]]:
    """Return how many scans of several frames have findings, and what to show of an even sample."""
    by_scan = defaultdict(list)
    for row in filter(is_reported, rows):
        by_scan[row["scan_id"]].append(row)
    cines, shown = [own for own in by_scan.values() if len(own) > 1], []
    for frames in (cines[place] for place in spread(len(cines), _CINES)):
        findings = list_findings(frames)
        best = [own | {"review": own["review"] or ""} for own in findings[:_FINDINGS_OF_A_CINE]]
        dropped = [row["frame"] for row in frames if "dropped" in (row["review"] or "")]
        shown.append(
            {
                "input": frames[0]["input"],
                "findings": [own | {"size": _size([own])} for own in findings],
                "pictures": [
                    (name, f"finding {own['finding']}, {_size([own])}", uri)
                    for own in best
                    for name, _, uri in _pictures([own], root, output_dir)
                ],
                "plot": area_over_time(frames, best) if best else None,
                "dropped": _ranges(dropped),
            }
        )
    return len(cines), shown


def _ranges(frames: Sequence[int]) -> str:
    runs = [
        [frame for _, frame in run] for _, run in groupby(enumerate(frames), lambda pair: pair[1] - pair[0])
    ]
    return ", ".join(f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs)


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
