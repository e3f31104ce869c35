"""Budgets, small and faulty folders, and the choice of weights."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from monai.engines import IterationEvents

from sonoswitch import api
from sonoswitch.scripts.dataset.phantoms import Phantoms
from sonoswitch.scripts.training import budget
from sonoswitch.scripts.training.events import StepEvents
from sonoswitch.scripts.training.handlers.validation import BestWeightsHandler
from tests.helpers import (
    last_weights,
    make_trainer,
    read_json,
    read_png,
    read_rows,
    same_tensors,
    save,
    weights,
)


def test_a_run_reports_its_scores_curves_and_split(trained):
    metrics, curves = read_json(trained / "metrics.json"), read_json(trained / "curves.json")
    assert metrics["cases"] == 2
    assert metrics["seconds_per_step"] == np.median([value for _, value in curves["seconds_per_step"][1:]])
    assert [step for step, _ in curves["loss_contrast"]] == [2, 3, 4]
    assert [row["split"] for row in read_rows(trained / "split.csv")] == ["test"] * 2 + ["val"] * 2 + [
        "train"
    ] * 26


def test_switch_learns_the_phantoms_and_stores_the_best_validated_model(train, scans):
    """Marking everything scores about 0.2 and these steps about 0.9, so no CPU's rounding decides this."""
    run = train(recipe="switch-unet", max_iters=120)
    best = max(value for _, value in read_json(run / "curves.json")["val_dice"])
    output = api.run("evaluation", dataset_dir=scans, model=run, split="val")
    assert read_json(output / "metrics.json")["dice"]["mean"] == pytest.approx(best, abs=1e-4)
    assert best > 0.5


def test_self_training_starts_from_the_best_pretrained_weights(scans, monkeypatch):
    trainer = make_trainer(steps=8, dataset_dir=scans, output_dir="run")
    scores, at_start, after_step = iter([0.9] + [0.1] * 7), [], []
    monkeypatch.setattr(BestWeightsHandler, "_score", lambda *_: next(scores))
    trainer.add_event_handler(
        StepEvents.STAGE_STARTED, lambda: at_start.append(trainer.method.teacher.head.bias.clone())
    )
    trainer.add_event_handler(
        IterationEvents.MODEL_COMPLETED, lambda: after_step.append(trainer.method.network.head.bias.clone())
    )
    trainer.run()
    assert at_start[1].tolist() == after_step[0].tolist() != after_step[1].tolist()


def test_one_outline_and_nothing_else_still_trains(train):
    run = train(dataset_dir=Phantoms(count=1, outlined=1, seed=0).write(Path("one")))
    assert read_json(run / "metrics.json")["dice"]["mean"] is None
    assert "not measured" in (run / "report.html").read_text()
    assert same_tensors(
        weights(run), {k[8:]: v for k, v in last_weights(run).items() if k.startswith("network.")}
    )


def test_without_a_folder_the_data_are_phantoms_and_say_so(train):
    run = train(dataset_dir=None)
    output = api.run("inference")
    assert run == Path("runs/phantoms-switch-unet")
    assert all(
        "synthetic" in path.read_text()
        for path in (run / "report.html", output / "report.html", run / "model/docs/README.md")
    )


def test_a_seed_fixes_the_weights(train):
    first, again, other = (train(output_dir=f"run{n}", seed=seed) for n, seed in enumerate((1, 1, 2)))
    assert same_tensors(last_weights(first), last_weights(again))
    assert not same_tensors(last_weights(first), last_weights(other))


def test_minutes_become_steps_and_the_rehearsal_leaves_no_trace(train, monkeypatch):
    def timed(trainer, span):
        trainer.take_step(span.steps[0])
        return {"pre-training": 20, "self-training": 60}[span.stage.name]

    monkeypatch.setattr(budget, "_time_step", timed)
    run = train(max_iters=None, minutes=7.3)  # Eight steps take 2 * 20 + 6 * 60 s; a ninth adds 60.
    assert read_json(run / "run.json")["steps"] == 8
    assert same_tensors(last_weights(run), last_weights(train(max_iters=8)))


def test_a_plan_of_no_steps_is_an_error(train):
    with pytest.raises(api.UserError, match="allows no training step"):
        train(max_iters=None, minutes=1e-7)


def test_all_bad_outlined_files_are_named_at_once_and_mending_them_is_enough(scans, train, caplog):
    folder = Path(shutil.copytree(scans, "scans"))
    (folder / "synthetic_001.png").write_bytes(b"")
    save(folder / "synthetic_002_mask.png", np.ones((5, 5), dtype=bool))
    (folder / "synthetic_025.png").write_bytes(b"cut")
    save(folder / "outline.png", read_png(scans / "synthetic_003_mask.png"))
    save(folder / "synthetic_026_mask.gif", read_png(scans / "synthetic_003_mask.png"))
    (folder / "link.png").symlink_to("nowhere")
    with pytest.raises(api.UserError) as refusal:
        train(dataset_dir=folder, output_dir="run")
    assert all(name in str(refusal.value) for name in ("synthetic_001.png", "synthetic_002_mask.png"))
    for name in ("synthetic_001.png", "synthetic_002_mask.png"):
        shutil.copy(scans / name, folder)
    run = train(dataset_dir=folder, output_dir="run")
    assert read_json(run / "model/configs/metadata.json")["provenance"]["counts"]["unlabeled"] == 9
    assert all(name in caplog.text for name in ("synthetic_025.png", "outline.png", "_mask.gif", "link.png"))
