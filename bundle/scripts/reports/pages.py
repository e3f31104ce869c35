"""The self-contained `report.html` of each workflow."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2

from ..data.cases import Split
from ..data.folder import Folder
from ..data.samples import read_outlined
from ..errors import FileError
from ..evaluation.summary import ScoredCase
from ..files import write_text
from ..formats.kinds import open_scan
from ..formats.masks import read_mask
from ..formats.scan import spread
from ..inference.ledger import Result
from ..inference.predictor import Predictor
from .overlays import overlay_uri

Picture = tuple[str, str, str]
"""A name, a note and a data URI."""

_SCORED_PICTURES, _INFERENCE_PICTURES = 12, 48
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_scores_page(
    output_dir: Path,
    *,
    folder: Folder,
    split: Split,
    facts: Mapping[str, object],
    summaries: Mapping[str, Mapping[str, Any]],
    scored: Sequence[ScoredCase],
    predictor: Predictor,
) -> None:
    """Write titled score tables, and pictures of cases spread from the worst to the best."""
    ranked = sorted(scored, key=_quality)
    pictures = []
    for item in (ranked[index] for index in spread(len(ranked), _SCORED_PICTURES)):
        index, frame, truth = max(read_outlined(split, item.case), key=lambda read: (read[2] > 0).sum())
        note = "no true lesion" if item.score.dice is None else f"Dice {item.score.dice:.2f}"
        name = frame_name(item.case.name, index, 1 + item.frames[-1])
        pictures.append((name, note, overlay_uri(frame, predictor.segment(frame), truth)))
    write_page(output_dir, "scores.html", folder, facts=facts, summaries=summaries, pictures=pictures)


def write_inference_page(
    output_dir: Path, *, folder: Folder, facts: Mapping[str, object], results: Sequence[Result]
) -> None:
    """Write the files that failed, and pictures of an even sample of the files, each at its largest mask."""
    by_area = sorted((result for result in results if result.status == "ok"), key=lambda r: r.area_px or 0)
    largest = [result for _, result in sorted({result.input: result for result in by_area}.items())]
    pictures = []
    for index in spread(len(largest), _INFERENCE_PICTURES):
        with suppress(FileError):  # The input may have changed or gone since it was segmented.
            pictures.append(_result_picture(largest[index], folder.root, output_dir))
    counts = Counter({result.input: result.status for result in results}.values())
    failed = [result for result in results if result.status == "failed"]
    write_page(
        output_dir, "inference.html", folder, facts=facts, counts=counts, failed=failed, pictures=pictures
    )


def write_page(output_dir: Path, template: str, folder: Folder, **content: object) -> None:
    """Fill a template, in which all text stays text."""
    page = _TEMPLATES.get_template(template).render(content, synthetic=folder.synthetic)
    write_text(output_dir / "report.html", page)


def frame_name(name: str, index: int, count: int) -> str:
    """Name a frame for a person."""
    return f"{name}, frame {index}" if count > 1 else name


def _result_picture(result: Result, root: Path, output_dir: Path) -> Picture:
    scan, index = open_scan(root / result.input), result.frame or 0
    masks, _ = read_mask(output_dir / result.mask)
    if index >= scan.count:
        raise FileError(result.input, "it has lost frames.")
    area = f"{result.area_px:,} px" if result.area_mm2 is None else f"{result.area_mm2:,.0f} mm²"
    overlay = overlay_uri(next(scan.frames([index])), masks[index % len(masks)])
    return frame_name(result.input, index, scan.count), area, overlay


def _quality(item: ScoredCase) -> float:
    return float(not item.score.predicted_px) if item.score.dice is None else item.score.dice
