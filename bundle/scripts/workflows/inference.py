"""The `inference` workflow: segment what is new in a folder."""

import hashlib
import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .. import ranks
from ..data.folder import Folder
from ..errors import UserError, bullets
from ..files import write_table
from ..hardware import reuse_freed_memory
from ..inference.folder_segmenter import Tally, unsegmented_rows
from ..inference.ledger import Ledger, Result
from ..inference.measurements import LESION_COLUMNS
from ..inference.result_writer import ResultWriter
from ..registry.lookup import FoundModel
from ..registry.model_folder import StoredModel
from ..registry.parts import PART_IDS
from ..reports.inference_page import write_inference_page
from .config import Config
from .model_choice import config_with_model, describe
from .outputs import output_folder, results_folder
from .request import Request

logger = logging.getLogger(__name__)

_COLUMNS = (
    "input",
    "frame",
    "status",
    "message",
    "mask",
    "model",
    "area_px",
    "area_mm2",
    "review",
    "confidence",
)
_LESION_COLUMNS = ("input", "frame", "lesion", *LESION_COLUMNS)


def run(request: Request) -> Path:
    """Write the masks, the tables and the report. Fail afterwards if a file failed for the first time."""
    config, found = config_with_model(request)
    config.pin("phantoms", "dataset")
    folder = config["dataset"]
    if not (output_folder(config, "inference") / "results.csv").exists():  # An inbox may have been archived.
        folder.require_images()
    with results_folder(config, "inference") as output_dir:
        writer = ResultWriter(
            output_dir=output_dir,
            model=found.address,
            model_key=_model_key(config, found),
            classes=found.model.classes,
            reviewer=found.model.reviewer,
            dicom=config["dicom"],
        )
        others = Tally(list(unsegmented_rows(folder, Ledger(output_dir).compact(), output_dir)))
        tally = sum(ranks.together(_segment_share, config, found.model, writer), others)
        tally.results.sort(key=lambda result: result.input)
        write_table(output_dir / "results.csv", _COLUMNS, map(vars, tally.results))
        write_table(output_dir / "lesions.csv", _LESION_COLUMNS, _lesion_rows(tally.results))
        write_inference_page(
            output_dir,
            folder=folder,
            facts={"Model": describe(found)},
            results=tally.results,
            reviewer=writer.reviewer,
        )
    _announce(tally, folder, output_dir)
    return output_dir


def _announce(tally: Tally, folder: Folder, output_dir: Path) -> None:
    kind = "synthetic phantoms" if folder.synthetic else "images"
    earlier = f"; {tally.unchanged} were done already" if tally.unchanged else ""
    logger.info("Segmented %d of %d %s%s.", tally.segmented, len(folder.images), kind, earlier)
    if tally.outdated:
        logger.info("%d were segmented again, since the model or its options have changed.", tally.outdated)
    still = {r.input for r in tally.results if r.status == "failed"} - {r.input for r in tally.new_failures}
    if still:
        logger.warning("These still fail, as results.csv explains:%s", bullets(sorted(still)))
    if flagged := len({result.input for result in tally.results if result.review}):
        logger.info("Flagged for a second look: %d. The report shows them first.", flagged)
    logger.info("Masks: %s\nReport: %s", output_dir / "masks", output_dir / "report.html")
    if tally.new_failures:
        lines = (f"{result.input}: {result.message}" for result in tally.new_failures)
        raise UserError(f"These files failed; all others are done:{bullets(lines)}")


def _segment_share(config: Config, model: StoredModel, writer: ResultWriter) -> Tally:
    reuse_freed_memory()
    model.load_into(config["network_def"])
    return config["evaluator"].run(writer)


def _lesion_rows(results: Sequence[Result]) -> Iterator[dict[str, Any]]:
    for result in results:
        for index, lesion in enumerate(result.lesions, 1):
            yield {"input": result.input, "frame": result.frame, "lesion": index, **lesion}


def _model_key(config: Config, found: FoundModel) -> str:
    """Tell a model by its training run and its parts: an alias moves, and an overlay changes masks."""
    described = [found.model.provenance["run_key"], *(config.content[id] for id in PART_IDS)]
    return hashlib.sha256(json.dumps(described, default=str).encode()).hexdigest()[:16]
