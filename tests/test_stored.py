"""What earlier versions stored still opens, and what a later one stored is refused by name."""

import json
from pathlib import Path

import pytest
import torch

from sonoswitch import api
from sonoswitch.scripts.engine import checkpoints
from sonoswitch.scripts.registry import model_folder
from sonoswitch.scripts.workflows import run_folder
from tests.helpers import read_json
from tests.stored_examples import STORED, answer, unpack

NAMES = sorted(path.name for path in STORED.iterdir())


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
        stored = (
            example["checkpoint.pt"],
            *(read_json(STORED / name / f) for f in ("run.json", "metadata.json")),
        )
        return [item["format_version"] for item in stored]

    assert [module.FORMAT_VERSION for module in (checkpoints, run_folder, model_folder)] in map(
        versions, NAMES
    )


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
