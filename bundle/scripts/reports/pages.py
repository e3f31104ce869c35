"""The self-contained `report.html` of each workflow."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import jinja2
import numpy as np

from ..data.folder import Folder
from ..data.samples import read_outlined
from ..evaluation.summary import ScoredCase
from ..files import write_text
from ..formats.masks import read_outline
from ..formats.pictures import read_frame
from ..inference.folder_segmenter import Result
from ..inference.predictor import Predictor
from .overlays import overlay_uri

T = TypeVar("T")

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
    facts: Mapping[str, object],
    summaries: Mapping[str, Mapping[str, Any]],
    scored: Sequence[ScoredCase],
    predictor: Predictor,
) -> None:
    """Write titled score tables, and pictures of cases spread from the worst to the best."""
    ranked = sorted(scored, key=_quality)
    pictures = []
    for item in _spread(ranked, _SCORED_PICTURES):
        frame, truth = read_outlined(folder.root, item.case)
        note = "no true lesion" if item.score.dice is None else f"Dice {item.score.dice:.2f}"
        pictures.append((item.case.name, note, overlay_uri(frame, predictor.segment(frame), truth)))
    _write(output_dir, "scores.html", folder, facts=facts, summaries=summaries, pictures=pictures)


def write_inference_page(
    output_dir: Path, *, folder: Folder, facts: Mapping[str, object], results: Sequence[Result]
) -> None:
    """Write the files that failed, and pictures of an even sample of the masks."""
    pictures = []
    for result in _spread([result for result in results if result.status == "ok"], _INFERENCE_PICTURES):
        frame = read_frame(folder.root / result.input)
        mask = read_outline([output_dir / result.mask], frame.shape)
        pictures.append((result.input, f"{result.area_px:,} px", overlay_uri(frame, mask)))
    counts = Counter(result.status for result in results)
    failed = [result for result in results if result.status == "failed"]
    _write(output_dir, "inference.html", folder, facts=facts, counts=counts, failed=failed, pictures=pictures)


def _quality(item: ScoredCase) -> float:
    return float(not item.score.predicted_px) if item.score.dice is None else item.score.dice


def _write(output_dir: Path, template: str, folder: Folder, **content: object) -> None:
    page = _TEMPLATES.get_template(template).render(content, synthetic=folder.synthetic)
    write_text(output_dir / "report.html", page)


def _spread(items: Sequence[T], count: int) -> list[T]:
    return [
        items[index] for index in np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)
    ]
