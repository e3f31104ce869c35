"""What earlier versions stored still opens, and what a later one stored is refused by name."""

import json
import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
import torch

from sonoswitch import api
from sonoswitch.scripts.model import stored
from sonoswitch.scripts.runs import record
from sonoswitch.scripts.training import checkpoints
from tests.helpers import audit, lesion, read_json, read_png, read_rows
from tests.stored_examples import STORED, answer, unpack

NAMES = sorted(path.name for path in STORED.glob("run*"))


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_model_gives_its_answer_and_a_stored_run_resumes(name, tmp_path, caplog):
    caplog.set_level("INFO", "sonoswitch")
    example = unpack(name, tmp_path)
    assert answer("model") == pytest.approx(example["answer"], abs=1e-4)
    assert max(example["answer"]) - min(example["answer"]) > 0.01
    key = read_json("run/run.json")["key"]
    api.run("training", dataset_dir="scans", output_dir="run", **example["options"])
    assert "Resuming at step 2 of 4" in caplog.text
    assert read_json("run/model/configs/metadata.json")["provenance"]["run_key"] == key


def test_an_example_has_the_current_formats(tmp_path):
    def versions(name):
        example = unpack(name, tmp_path / name)
        files = (
            example["checkpoint.pt"],
            *(read_json(STORED / name / f) for f in ("run.json", "metadata.json")),
        )
        return [item["format_version"] for item in files]

    assert [module.FORMAT_VERSION for module in (checkpoints, record, stored)] in map(versions, NAMES)


@pytest.mark.parametrize("file", ["run/checkpoint.pt", "run/run.json", "model/configs/metadata.json"])
def test_a_later_format_is_refused_by_name(file, tmp_path):
    options = unpack(NAMES[0], tmp_path)["options"]
    if file.endswith(".pt"):
        torch.save(torch.load(file) | {"format_version": 99}, file)
    else:
        Path(file).write_text(json.dumps(read_json(file) | {"format_version": 99}))
    with pytest.raises(api.UserError, match=f"{file} has format version 99"):  # noqa: PT012
        api.load_model("model")
        api.run("training", dataset_dir="scans", output_dir="run", **options)


def test_a_finished_run_keeps_its_recipes_version_and_a_new_one_takes_the_newest(tmp_path, caplog):
    caplog.set_level("INFO", "sonoswitch")
    options = unpack("run3-switch", tmp_path)["options"] | {"dataset_dir": "scans"}
    first = Path(shutil.copytree("run", "runs/scans-switch"))
    assert api.run("training", **options) == api.run("training", **options) == first
    assert "keeps version 1" in caplog.text
    second = api.run("training", seed=1, **options)
    assert [api.load_model(run).network.screen is None for run in (first, second)] == [True, False]


def test_a_results_folder_of_format_1_goes_on_with_its_edits(tmp_path):
    """In it, one edited scan was archived, one moved, and one gave its name and mask to another patient."""
    unpack("run3-switch", tmp_path)
    shutil.copytree(STORED / "results1", tmp_path, dirs_exist_ok=True)
    before = {path: path.read_bytes() for path in Path("out/masks").glob("cine/*.png")}
    options = {"dataset_dir": "in", "output_dir": "out", "model": "model", "settle_seconds": 0}
    rows = read_rows(api.run("inference", **options) / "results.csv")
    assert [(row["input"], row["status"], row["patient_id"]) for row in rows] == [
        ("archived", "skipped", "P3"),
        ("broken.png", "failed", ""),
        ("cine", "ok", "P4"),
        ("cine", "skipped", "P4"),
        ("day/moved.png", "skipped", ""),
        ("plain.png", "ok", ""),
        ("reused", "ok", "P7"),
    ]
    assert {row["area_px"] for row in rows if row["status"] == "skipped"} == {"74"}
    assert float(rows[0]["area_mm2"]) == pytest.approx(74 * 0.06, rel=1e-3)
    assert pydicom.dcmread("out/dicom/archived_seg.dcm").pixel_array.sum() == 74
    assert [scan_id for scan_id, event, _ in audit() if event == "segmented"] == [rows[-1]["scan_id"]]
    (kept,) = Path("out/set-aside").rglob("reused_mask.png")
    np.testing.assert_array_equal(read_png(kept), 255 * lesion())
    assert before == {path: path.read_bytes() for path in before} != {}
    assert read_rows(api.run("inference", **options) / "results.csv") == rows
