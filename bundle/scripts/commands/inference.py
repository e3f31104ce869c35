"""The `inference` workflow: segment what is new in a folder."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import torch

from .. import ranks
from ..config.model import config_with_model
from ..config.request import Request
from ..dataset.folder import Folder
from ..errors import UserError, bullets
from ..hardware import choose_device
from ..output_folder import OutputOptions
from ..prediction.flags import OUTCOMES, Reviewer
from ..prediction.predictor import Predictor
from ..registry.lookup import FoundModel
from ..reports.inference_page import write_inference_page
from ..results.folder import ResultsFolder
from ..results.inputs import remember_input_folder
from ..results.migration import migrate
from ..results.segmenter import FolderSegmenter, Tally, follow_inputs
from ..results.staging import discard_staged
from ..results.tables import Row, enter_listing, known_failures, write_tables

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class _Options:
    evaluator: FolderSegmenter
    device: torch.device
    dicom: bool = True
    batch_size: int | None = None
    amp: bool = False
    frame_by_frame: bool = False


def run(request: Request) -> Path:
    """Write the masks, the tables and the report. Fail afterwards if a file failed for the first time."""
    config, found = config_with_model(request)
    options, output = config.read(_Options), config.read(OutputOptions)
    folder = options.evaluator.folder
    if not (output.folder("inference") / "results.csv").exists():  # An inbox may have been archived.
        folder.require_images()
    with output.claimed("inference") as root, closing(ResultsFolder(root, dicom=options.dicom)) as results:
        migrate(results, found.model.classes)
        remember_input_folder(results.index, folder.root)
        reported = known_failures(results.index)
        tally = sum(ranks.together(_segment_share, options, found, root), Tally())
        inputs = {source.name: source for source in tally.inputs}
        enter_listing(results.index, folder, inputs)
        for record in follow_inputs(results, inputs):
            results.follow_edits(record)
        with results.index.locked():
            discard_staged(root)
        rows = write_tables(results)
        reviewer = Reviewer.stored(found.model.metadata["review"])
        write_inference_page(root, folder=folder, facts={"Model": found}, rows=rows, reviewer=reviewer)
    _announce(tally, rows, folder, root)
    _raise_new_failures([row for row in rows if row["status"] == "failed"], reported)
    return root


def _segment_share(options: _Options, found: FoundModel, root: Path) -> Tally:
    device = choose_device(options.device if ranks.own() == 0 else options.device.type)
    predictor = Predictor.of(
        found.model,
        device,
        batch_size=options.batch_size,
        amp=options.amp,
        frame_by_frame=options.frame_by_frame,
        threaded=True,
    )
    with closing(ResultsFolder(root)) as results:
        return options.evaluator.run(predictor, results, model=found.address, may_fork=True)


def _announce(tally: Tally, rows: Sequence[Row], folder: Folder, root: Path) -> None:
    kind = "synthetic phantoms" if folder.synthetic else "images"
    done = sum(bool(source.scan_id) for source in tally.inputs) - tally.segmented
    earlier = f"; {done} were done already" if done else ""
    logger.info("Segmented %d of %d %s%s.", tally.segmented, len(folder.images), kind, earlier)
    if tally.outdated:
        logger.info("%d were segmented again, since the model or its options have changed.", tally.outdated)
    outcomes = Counter({row["scan_id"]: row["outcome"] for row in rows if "outcome" in row}.values())
    logger.info(
        "Found: %d. None: %d. Withheld, for a person to decide: %d.", *map(outcomes.__getitem__, OUTCOMES)
    )
    if flagged := len({row["scan_id"] for row in rows if row.get("review")}):
        logger.info("Flagged for a second look: %d.", flagged)
    logger.info("Masks: %s\nReport: %s", root / "masks", root / "report.html")


def _raise_new_failures(failed: Sequence[Row], reported: set[tuple[str, str]]) -> None:
    new = {row["input"]: row["message"] for row in failed if (row["input"], row["digest"]) not in reported}
    if still := {row["input"] for row in failed} - new.keys():
        logger.warning("These still fail, as results.csv explains:%s", bullets(sorted(still)))
    if new:
        lines = (f"{name}: {message}" for name, message in new.items())
        raise UserError(f"These files failed; all others are done:{bullets(lines)}")
