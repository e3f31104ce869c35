"""The `suggest` workflow: pick the images to outline next, and draft their outlines."""

import logging
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from ..config.model import config_with_model
from ..config.parser import Config, read_config
from ..config.request import Request
from ..dataset.cases import Case
from ..dataset.check import Checked, DatasetOptions, check_folder
from ..dataset.naming import frame_path, stem
from ..errors import FileError, UserError
from ..files import digest, exists, write_table
from ..formats.kinds import open_scan
from ..formats.measurements import find_lesions
from ..formats.outlines.annotations import read_drawings
from ..formats.outlines.drafts import picture_of, write_draft
from ..formats.scan import spread
from ..model.parts import PART_IDS
from ..output_folder import OutputOptions
from ..prediction.flags import confidence_of
from ..prediction.predictor import Predictor
from ..prediction.selection import choose_varied
from ..registry.lookup import FoundModel, NoModelError
from ..reports.overlays import overlay_uri
from ..reports.pages import Picture, frame_name, write_page
from ..runs.history import with_history
from ..transforms.loading import prepare

logger = logging.getLogger(__name__)

_COLUMNS = ("rank", "input", "frame", "draft", "stands_for", "confidence")
_FRAMES_PER_FILE, _MAX_CANDIDATES, _MAX_OUTLINED = 4, 3000, 1000
_BASE_WEIGHT = 0.1
_WITHOUT_A_MODEL = ("inference.yaml", "networks/dinov2-small.yaml")


class _Frame(NamedTuple):
    case: Case
    number: int
    is_outlined: bool


def run(request: Request) -> Path:
    """Write `suggestions.csv`, the drafts and the report."""
    config, found = _load(request)
    output, options = config.read(OutputOptions), config.read(DatasetOptions)
    options = replace(options, model_legend=found.model.legend) if found else options
    checked = check_folder(with_history(options, output.folder("suggest")))
    checked.inspection.announce()
    predictor, frames = _predictor(config, found), _candidates(checked)
    with output.claimed("suggest") as output_dir:
        features, confidences = _describe(predictor, checked.split.root, frames)
        picks = choose_varied(
            features,
            outlined=np.array([frame.is_outlined for frame in frames]),
            weights=_BASE_WEIGHT + 1 - confidences if found else np.ones(len(frames)),
            groups=[frame.case.group for frame in frames],
            count=config["count"],
        )
        _clear_drafts(output_dir, checked.split.root)
        rows, pictures = [], []
        for rank, (index, stands_for) in enumerate(picks, 1):
            draft = _draft_name(checked, frames[index], options.mask_suffix)
            picture = _draft(output_dir / draft, checked.split.root, frames[index], predictor, found)
            row = {"rank": rank, "input": frames[index].case.name, "frame": frames[index].number}
            confidence = round(confidences[index], 4) if found else None
            rows.append(row | {"draft": draft, "stands_for": stands_for, "confidence": confidence})
            pictures.append(picture)
        write_table(output_dir / "suggestions.csv", _COLUMNS, rows)
        facts = {"Model": found if found else "None, so the drafts are blank"}
        write_page(output_dir, "suggest.html", checked.inspection.folder, facts=facts, pictures=pictures)
    logger.info(
        "Suggested %d images.\nDrafts: %s\nReport: %s",
        len(rows),
        output_dir / "drafts",
        output_dir / "report.html",
    )
    return output_dir


def _load(request: Request) -> tuple[Config, FoundModel | None]:
    if str(request.option("model")).lower() != "none" or request.option("model") is None:
        with suppress(NoModelError):
            return config_with_model(request)
    logger.info("Model: none. The images are picked by their variety alone.")
    default, encoder = (read_config(request.configs_dir / name) for name in _WITHOUT_A_MODEL)
    parts = {id: default[id] for id in PART_IDS}
    return request.config(parts, {"initial_weights": encoder["initial_weights"]}), None


def _predictor(config: Config, found: FoundModel | None) -> Predictor:
    if found:
        return Predictor.of(found.model, config["device"], threaded=True)
    torch.manual_seed(config["seed"])
    parts = {id.removesuffix("_def"): config[id] for id in PART_IDS}
    if config["dataset_dir"] is not None:  # The demo must need no download.
        config["initial_weights"].load_into(parts["network"])
    return Predictor(**parts, device=config["device"], threaded=True)


def _candidates(checked: Checked) -> list[_Frame]:
    """Return a few unlabelled frames of each file that training may use, then the outlined ones."""
    found, free, outlined = checked.inspection, [], []
    for case in (case for case in checked.split.cases if case.split == "train"):
        marks = found.marks.get(case.name, {})
        rest = [number for number in range(found.facts[case.name].count) if number not in marks]
        free += [_Frame(case, rest[place], False) for place in spread(len(rest), _FRAMES_PER_FILE)]
        outlined += [_Frame(case, number, True) for number in marks]
    if not free:
        raise UserError(f"Every training image in {checked.split.root} has an outline. Add unlabelled ones.")
    pools = ((free, _MAX_CANDIDATES), (outlined, _MAX_OUTLINED))
    return [pool[place] for pool, limit in pools for place in spread(len(pool), limit)]


def _describe(predictor: Predictor, root: Path, frames: Sequence[_Frame]) -> tuple[np.ndarray, np.ndarray]:
    by_file = groupby(frames, lambda frame: frame.case.name)
    pixels = (p for name, own in by_file for p in open_scan(root / name).frames([f.number for f in own]))
    found = predictor.outputs(prepare(predictor.preprocessing, frame) for frame in pixels)
    progress = tqdm(found, total=len(frames), unit="image", disable=None, leave=False)
    pairs = ((own["features"].numpy(), confidence_of(own["pred"][None]).item()) for _, own in progress)
    features, confidences = map(np.array, zip(*pairs, strict=True))
    if not features.size:
        raise UserError("This model's network gives no features to describe images by. Give --model none.")
    return features, confidences


def _clear_drafts(output_dir: Path, root: Path) -> None:
    """Leave in `drafts/` only corrections that the dataset lacks, so that copying it undoes none there."""
    drafts, aside = output_dir / "drafts", output_dir / "earlier-drafts" / uuid.uuid4().hex[:8]
    for path in sorted(drafts.rglob("*.json")):
        name = path.relative_to(drafts)
        if _is_untouched(path):
            path.unlink()
        elif exists(root / name) and not _is_untouched(root / name):
            if digest(path) != digest(root / name):
                logger.warning("%s differs from the dataset's, which stays. It is now in %s.", name, aside)
            (aside / name).parent.mkdir(parents=True, exist_ok=True)
            path.replace(aside / name)
        else:
            continue
        picture_of(path).unlink(missing_ok=True)


def _is_untouched(path: Path) -> bool:
    with suppress(FileError):
        return any(drawing.is_untouched_draft for drawing in read_drawings(path).values())
    return False


def _draft_name(checked: Checked, frame: _Frame, mask_suffix: str) -> str:
    """Return a name that pairs with the frame and is free in the dataset, whose files are a person's."""
    plain = "labels/" + frame_path(
        frame.case.name, frame.number, checked.inspection.facts[frame.case.name].count
    )
    names = (Path(f"{plain}{stem(mask_suffix)}_{n}.json" if n > 1 else f"{plain}.json") for n in count(1))
    root = checked.split.root
    free = next(name for name in names if not (exists(root / name) or exists(picture_of(root / name))))
    return f"drafts/{free.as_posix()}"


def _draft(path: Path, root: Path, frame: _Frame, predictor: Predictor, found: FoundModel | None) -> Picture:
    """Write a draft, unless a person's work is in its place. Return its picture for the report."""
    scan = open_scan(root / frame.case.name)
    pixels = next(scan.frames([frame.number]))
    mask = predictor.segment(pixels) if found else np.zeros(scan.shape, dtype=np.uint8)
    is_corrected = exists(path)
    if not is_corrected:
        labels = found.model.labels if found else []
        polygons = [(labels[lesion.number], lesion.outline[:-1]) for lesion in find_lesions(mask)]
        write_draft(path, pixels, polygons)
    note = "its corrected draft waits to be copied" if is_corrected else "drafted" if mask.any() else "blank"
    return frame_name(frame.case.name, frame.number, scan.count), note, overlay_uri(pixels, mask)
