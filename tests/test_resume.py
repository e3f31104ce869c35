"""However a run ends, the same command finishes it, and no finished run is lost."""

import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
import torch

from sonoswitch import api
from sonoswitch.scripts.commands import dispatch, launcher
from sonoswitch.scripts.config import request
from sonoswitch.scripts.config.parser import Config, read_config
from sonoswitch.scripts.files import digest, exclusive_folder
from sonoswitch.scripts.training import checkpoints
from sonoswitch.scripts.training.trainer import MethodTrainer
from tests.helpers import (
    NARROW,
    SHORT_FORM,
    SMALL_ENCODER,
    flags,
    last_weights,
    offline,
    picture,
    read_json,
    read_png,
    read_rows,
    same_tensors,
    save,
    weights,
)


@pytest.mark.parametrize(
    ("recipe", "at"),
    [("switch-unet", 2), ("switch-unet", 5), ("switch", 6)],
)
def test_resuming_gives_identical_weights_and_curves(train, cut_short, caplog, recipe, at):
    caplog.set_level("INFO", "sonoswitch")
    options = (offline(recipe) if recipe == "switch" else NARROW) | {"max_iters": 8}
    cut_short(at, **options)
    resumed, whole = train(**options), train(output_dir="whole", **options)
    assert f"Resuming at step {at} of 8" in caplog.text
    assert same_tensors(last_weights(resumed), last_weights(whole))
    assert same_tensors(weights(resumed), weights(whole))
    for name in ("loss", "val_dice"):
        assert read_json(resumed / "curves.json")[name] == read_json(whole / "curves.json")[name]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_the_step_finish_and_saves_it(scans, train, monkeypatch, capsys, number):
    train_on = MethodTrainer._train_on

    def signalled(trainer, batch):
        if trainer.step == 1:
            signal.raise_signal(number)
        return train_on(trainer, batch)

    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:  # noqa: PT012
        patch.setattr(MethodTrainer, "_train_on", signalled)
        patch.setattr(dispatch, "set_up_process", lambda: None)
        launcher.main(["training", *flags(dataset_dir=scans, output_dir="run", **NARROW)])
    assert (stop.value.code, torch.load("run/checkpoint.pt")["step"]) == (128 + number, 2)
    assert capsys.readouterr().err.endswith("The same command resumes.\n")
    assert same_tensors(last_weights(train(output_dir="run")), last_weights(train()))


def test_a_killed_process_resumes_to_identical_weights(scans, train):
    options = {"max_iters": 20, "output_dir": "run"}
    words = flags(**NARROW | options, dataset_dir=scans, checkpoint_seconds=0)
    with subprocess.Popen([*SHORT_FORM, "training", *words]) as job:
        while job.poll() is None and not Path("run/checkpoint.pt").exists():
            time.sleep(0.01)
        job.kill()
    assert 0 < torch.load(checkpoints.newest_intact(Path("run")))["step"] < 20
    assert same_tensors(last_weights(train(**options)), last_weights(train(max_iters=20)))


def test_divergence_stops_the_run_and_keeps_the_last_good_checkpoint(train):
    with pytest.raises(api.UserError, match="stopped being finite"):
        train(output_dir="run", max_iters=20, checkpoint_seconds=0, learning_rate=1e6)
    assert all(tensor.isfinite().all() for tensor in last_weights("run").values())
    assert not Path("run/model").exists()


def test_a_resumed_run_ignores_added_files_and_names_changed_and_missing_ones(
    scans, train, cut_short, caplog
):
    folder = Path(shutil.copytree(scans, "scans"))
    cut_short(2, dataset_dir=folder)
    save(folder / "added.png", picture(1))
    (folder / "synthetic_028.png").unlink()
    with pytest.raises(api.UserError, match=r"(?s)are gone.*synthetic_028"):
        train(dataset_dir=folder)
    save(folder / "synthetic_028.png", picture(2))
    run = train(dataset_dir=folder)
    assert run.name == "scans-switch-unet"
    assert "synthetic_028.png" in caplog.text
    assert len(read_rows(run / "split.csv")) == 30
    seen = read_json(run / "model/configs/metadata.json")["provenance"]["fingerprints"]["hidden"]
    assert {digest(place / "synthetic_028.png") for place in (scans, folder)} <= set(seen)


def test_a_finished_run_is_never_overwritten(scans, train):
    folder = Path(shutil.copytree(scans, "scans"))
    first = train(dataset_dir=folder)
    written = (first / "model/models/model.pt").stat().st_mtime_ns
    assert train(dataset_dir=folder, seed=1).name == "scans-switch-unet-2"
    assert train(dataset_dir=folder, device=None, model_name="other") == first
    with pytest.raises(api.UserError, match=r"other settings \(seed\)"):
        train(dataset_dir=folder, seed=1, output_dir=first)
    with pytest.raises(api.UserError, match=r"other settings \(wiring\)"):
        train(dataset_dir=folder, output_dir=first, **{"train#batches#seed": 1})
    save(folder / "added.png", picture())
    assert train(dataset_dir=folder).name == "scans-switch-unet-3"
    with pytest.raises(api.UserError, match="other data"):
        train(dataset_dir=folder, output_dir=first)
    with pytest.raises(api.UserError, match="holds the results of training"):
        api.run("evaluation", dataset_dir=folder, model=first, output_dir=first)
    assert (first / "model/models/model.pt").stat().st_mtime_ns == written


def test_a_run_is_its_recipe_that_recipes_version_and_the_users_overrides(train, cut_short, monkeypatch):
    def upgrade(**changes):
        def read(path):
            config = Config(read_config(path))
            for id, value in changes.items() if path.name == "train.yaml" else ():
                config._parser[id] = value
            return config.content

        monkeypatch.setattr(request, "read_config", read)

    options = offline("switch") | {"output_dir": "run"}
    cut_short(2, **options)
    for id, value in {
        "policies#probe#operations#2#between": [1, 2],
        "recipe_version": 3,
        "min_confidence": 0.5,
    }.items():
        upgrade(**{id: value})
        with pytest.raises(api.UserError, match=rf"other settings \({id.partition('#')[0]}\)"):
            train(**options)
    harmless = {"policies#basic#weights": [1, 1, 1], "new_id": 1, "method_handlers#mss#fine_patches": 2}
    upgrade(**harmless, **{"method_handlers#ema#_target_": "sonoswitch.api.EMAHandler"})
    key = read_json("run/run.json")["key"]
    assert read_json(train(seed=0, **options) / "run.json")["key"] == key
    given = {
        id for id, value in read_json("run/run.json")["identity"]["overrides"].items() if value is not None
    }
    assert given == {"image_size", "max_iters", "val_min_cases", *SMALL_ENCODER}


def test_folds_score_each_patient_once_by_a_model_that_never_saw_them_and_resume(train, cut_short, scans):
    cut_short(2, folds=2)
    run = train(folds=2)
    metrics, dice = read_json(run / "metrics.json"), []
    assert {row["split"] for row in read_rows(run / "split.csv")} == {"train"}
    for fold in sorted((run / "folds").iterdir()):
        model = api.load_model(fold)
        for name in (row["input"] for row in read_rows(fold / "split.csv") if row["split"] == "test"):
            found, truth = model.segment(scans / name), read_png(scans / name.replace(".", "_mask."))
            dice.append((name, 2 * (found & truth).sum() / (found.sum() + truth.sum())))
    assert (metrics["scored_by"], metrics["cases"], len(dice), len(dict(dice))) == (
        "cross-validation",
        20,
        20,
        20,
    )
    assert metrics["dice"]["mean"] == pytest.approx(sum(dict(dice).values()) / 20)
    assert same_tensors(weights(run), weights(train(holdout=0)))


def test_two_jobs_do_not_share_a_folder(train):
    with exclusive_folder(Path("run")), pytest.raises(api.UserError, match="Another job"):
        train(output_dir="run")


def test_a_job_with_other_settings_passes_a_busy_folder_by(train, cut_short):
    cut_short(0)
    (busy,) = Path("runs").iterdir()
    with exclusive_folder(busy):
        assert train(seed=1).name == f"{busy.name}-2"
        with pytest.raises(api.UserError, match="Another job"):
            train()


def test_a_deleted_model_comes_back_from_the_checkpoint(train):
    before = weights(run := train())
    shutil.rmtree(run / "model")
    assert same_tensors(weights(train()), before)
