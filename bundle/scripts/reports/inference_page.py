"""The report of `inference`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..data.folder import Folder
from ..errors import FileError
from ..formats.kinds import open_scan
from ..formats.masks import read_mask
from ..formats.scan import spread
from ..inference.ledger import Result
from ..inference.review import FLAGS, Reviewer
from .overlays import overlay_uri
from .pages import Picture, frame_name, write_page

_PICTURES = 36


def write_inference_page(
    output_dir: Path,
    *,
    folder: Folder,
    facts: Mapping[str, object],
    results: Sequence[Result],
    reviewer: Reviewer,
) -> None:
    """Write the flagged files, the least sure first; those that failed; and an even sample of the rest."""
    # Of a cine, the frame that speaks for it is a flagged one if there is any, and the largest such.
    done = sorted((r for r in results if r.status == "ok"), key=lambda r: (bool(r.review), r.area_px or 0))
    files = [result for _, result in sorted({result.input: result for result in done}.items())]
    flagged = sorted((result for result in files if result.review), key=lambda r: r.confidence or 0)
    others = [result for result in files if not result.review]
    reasons = Counter(flag for _, flag in {(r.input, flag) for r in done for flag in r.review.split()})
    tallies: dict[str, object] = {flag: reasons[flag] for flag in FLAGS}
    if not reviewer.mean:
        tallies["unfamiliar"] = "not judged: the model stores nothing to compare with"
    write_page(
        output_dir,
        "inference.html",
        folder,
        facts=facts,
        counts=Counter({result.input: result.status for result in results}.values()),
        failed={result.input: result.message for result in results if result.status == "failed"},
        reasons=[(flag, meaning, tallies[flag]) for flag, meaning in FLAGS.items()],
        flagged=len(flagged),
        flagged_pictures=list(_pictures(flagged[:_PICTURES], folder.root, output_dir)),
        pictures=list(
            _pictures((others[i] for i in spread(len(others), _PICTURES)), folder.root, output_dir)
        ),
    )


def _pictures(results: Iterable[Result], root: Path, output_dir: Path) -> Iterator[Picture]:
    for result in results:
        with suppress(FileError):  # The input may have changed or gone since it was segmented.
            scan, index = open_scan(root / result.input), result.frame or 0
            masks, _ = read_mask(output_dir / result.mask)
            if index < scan.count:
                uri = overlay_uri(next(scan.frames([index])), masks[index % len(masks)])
                note = ", ".join([_size(result), *result.review.split()])
                yield frame_name(result.input, index, scan.count), note, uri


def _size(result: Result) -> str:
    if not result.lesions:
        return "nothing found"
    largest = result.lesions[0]
    unit = "mm" if "long_axis_mm" in largest else "px"
    axes = " x ".join(f"{largest[f'{name}_axis_{unit}']:.{unit == 'mm':d}f}" for name in ("long", "short"))
    return f"{axes} {unit}" + (f" and {len(result.lesions) - 1} more" if result.lesions[1:] else "")
