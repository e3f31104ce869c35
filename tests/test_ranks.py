"""Two real processes under torchrun."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from mlflow import MlflowClient

from sonoswitch import api
from sonoswitch.scripts.training.handlers.validation import BestWeightsHandler
from tests.helpers import (
    BUNDLE,
    TINY,
    TORCHRUN,
    audit,
    command,
    last_weights,
    make_trainer,
    offline,
    read_json,
    read_png,
    read_rows,
    same_tensors,
)

RECIPES = ["switch", "3d-vit", "dan", "abd", "ss-net"]
WITNESS = {"+train#handlers": [{"_target_": "tests.two_ranks.Witness"}]}
# Without batch norm, random views or a loss over the whole batch, the rank count can change nothing.
EXACT = {"augmentations#labeled": None, "method#patch_share": 1, "amp": False, "learning_rate": 0.01}
EXACT |= {"optimizer": "$lambda groups: torch.optim.SGD(groups, 0.01)"}


def test_two_processes_train_validate_stop_and_segment_as_one_does(scans, trained, train, monkeypatch):
    common = TINY | {"dataset_dir": str(scans), "holdout": 0.3, "cache_dir": "cache", **WITNESS}
    jobs = {recipe: ("training", common | offline(recipe)) for recipe in RECIPES}
    jobs["switch"][1].update(tracking_uri="sqlite:///mlflow.db")
    jobs["exact"] = "training", common | offline("supervised") | EXACT
    jobs["stopped"] = (
        "training",
        TINY | {"dataset_dir": str(scans), **offline("supervised"), **EXACT, **WITNESS},
    )
    jobs["uneven"] = "training", common | {"labeled_batch": 2, "unlabeled_batch": 2}
    jobs["masks"] = "inference", {"dataset_dir": str(scans), "model": str(trained), "settle_seconds": 0}
    Path("jobs.json").write_text(json.dumps(jobs))
    monkeypatch.setenv("PYTHONPATH", str(BUNDLE.parent))
    done = command(*TORCHRUN, "--nproc_per_node", 2, "-m", "tests.two_ranks", "jobs.json")
    assert done.returncode == 0, done.stderr

    for recipe in RECIPES:
        assert_equal_ranks_and_scores(recipe, jobs[recipe][1])
    assert len(MlflowClient("sqlite:///mlflow.db").search_runs(["1"])) == 1
    assert done.stdout.count("Registered as") == 1

    monkeypatch.setenv("JOB", "alone")
    alone = api.run("training", output_dir="alone", **jobs["exact"][1])
    torch.testing.assert_close(last_weights("exact"), last_weights(alone))
    halves = [torch.load(f"exact-{rank}.pt")["images"][-1] for rank in range(2)]
    assert torch.equal(torch.stack(halves, 1).flatten(0, 1), torch.load("alone-0.pt")["images"][-1])

    first, second = (read_json(f"outcomes-{rank}.json") for rank in range(2))
    assert first.keys() == second.keys() == {"stopped", "uneven"}
    assert first["stopped"] == second["stopped"] == "Stopped at step 2 of 4. The same command resumes."
    assert "each of 2 processes" in first["uneven"]
    resumed, whole = (
        api.run("training", output_dir=name, **jobs["stopped"][1]) for name in ("stopped", "whole")
    )
    torch.testing.assert_close(last_weights(resumed), last_weights(whole))

    assert_sharded_inference_is_whole(jobs["masks"][1])


def assert_equal_ranks_and_scores(recipe, options):
    first, second = (torch.load(f"{recipe}-{rank}.pt") for rank in range(2))
    assert same_tensors(first["weights"], second["weights"]), recipe
    assert not torch.equal(first["images"][-1], second["images"][-1])
    assert first["curves"]["val_dice"] == second["curves"]["val_dice"]
    alone = make_trainer(**{id: value for id, value in options.items() if id not in WITNESS})
    (validation,) = (handler for handler in alone.handlers if isinstance(handler, BestWeightsHandler))
    alone.method.load_state_dict(first["weights"])
    assert len(validation.samples) % 2 == 1
    scores = map(validation._score, alone.method.candidates().values())
    assert first["curves"]["val_dice"][-1][1] == pytest.approx(max(scores), abs=1e-9), recipe


def assert_sharded_inference_is_whole(options):
    assert [event for _, event, _ in audit("masks")] == ["segmented"] * 30
    rows, alone = read_rows("masks/results.csv"), api.run("inference", output_dir="one", **options)
    for row, expected in zip(rows, read_rows(alone / "results.csv"), strict=True):
        assert (row["input"], row["area_px"]) == (expected["input"], expected["area_px"])
        np.testing.assert_array_equal(read_png(Path("masks", row["mask"])), read_png(alone / row["mask"]))
    written = [path.stat().st_mtime_ns for path in sorted(Path("masks/masks").iterdir())]
    assert read_rows(api.run("inference", output_dir="masks", **options) / "results.csv") == rows
    assert [path.stat().st_mtime_ns for path in sorted(Path("masks/masks").iterdir())] == written
