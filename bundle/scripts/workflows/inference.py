"""The `inference` workflow: segment what is new in a folder."""

import hashlib
import json
import logging
from dataclasses import asdict
from pathlib import Path

from ..errors import UserError, bullets
from ..files import write_table
from ..hardware import reuse_freed_memory
from ..registry.lookup import FoundModel
from ..registry.parts import PART_IDS
from ..reports.pages import write_inference_page
from .config import Config
from .model_choice import describe, load_with_model
from .outputs import results_folder
from .request import Request

logger = logging.getLogger(__name__)

_COLUMNS = ("input", "frame", "status", "message", "mask", "model", "area_px", "area_mm2", "review")


def run(request: Request) -> Path:
    """Write the masks, `results.csv` and the report. Fail afterwards if a file failed for the first time."""
    config, found = load_with_model(request)
    folder = config["dataset"]
    reuse_freed_memory()
    with results_folder(config, "inference") as output_dir:
        tally = config["evaluator"].run(output_dir, model=found.address, model_key=_model_key(config, found))
        write_table(output_dir / "results.csv", _COLUMNS, map(asdict, tally.results))
        write_inference_page(
            output_dir, folder=folder, facts={"Model": describe(found)}, results=tally.results
        )
    kind = "synthetic phantoms" if folder.synthetic else "images"
    earlier = f"; {tally.unchanged} were done already" if tally.unchanged else ""
    logger.info("Segmented %d of %d %s%s.", tally.segmented, len(folder.images), kind, earlier)
    logger.info("Masks: %s\nReport: %s", output_dir / "masks", output_dir / "report.html")
    if tally.new_failures:
        lines = (f"{result.input}: {result.message}" for result in tally.new_failures)
        raise UserError(f"These files failed; all others are done:{bullets(lines)}")
    return output_dir


def _model_key(config: Config, found: FoundModel) -> str:
    """Tell a model by its training run and its parts: an alias moves, and an overlay changes masks."""
    described = [found.model.provenance["run_key"], *(config.content[id] for id in PART_IDS)]
    return hashlib.sha256(json.dumps(described, default=str).encode()).hexdigest()[:16]
