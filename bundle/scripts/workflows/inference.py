"""The `inference` workflow: segment a folder."""

import csv
import logging
from dataclasses import asdict
from pathlib import Path, PurePosixPath

from tqdm import tqdm

from ..errors import UserError, bullets
from ..files import write_table
from ..hardware import reuse_freed_memory
from ..reports.pages import write_inference_page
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
        known_failures = _failures_in(output_dir / "results.csv")
        total = len(folder.images) + len(folder.skipped)
        stream = tqdm(
            config["evaluator"].run(output_dir), total=total, unit="file", disable=None, leave=False
        )
        results = sorted(stream, key=lambda result: result.input)
        rows = (
            asdict(result) | {"model": found.address if result.status == "ok" else None} for result in results
        )
        write_table(output_dir / "results.csv", _COLUMNS, rows)
        write_inference_page(output_dir, folder=folder, facts={"Model": describe(found)}, results=results)
    done = sum(result.status == "ok" for result in results)
    logger.info(
        "Segmented %d of %d %s.",
        done,
        len(folder.images),
        "synthetic phantoms" if folder.synthetic else "images",
    )
    logger.info("Masks: %s\nReport: %s", output_dir / "masks", output_dir / "report.html")
    new = [
        f"{r.input}: {r.message}" for r in results if r.status == "failed" and r.input not in known_failures
    ]
    if new:
        raise UserError(f"These files failed; all others are done:{bullets(new)}")
    return output_dir


def _failures_in(table: Path) -> set[str]:
    if not table.exists():
        return set()
    with table.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
        rows = csv.DictReader(stream)
        return {str(PurePosixPath(row["input"])) for row in rows if row.get("status") == "failed"}
