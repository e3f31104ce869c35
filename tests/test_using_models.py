"""Evaluation, and the stored model."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from sonoswitch import api
from tests.helpers import PHANTOM, TRUTH, flip_a_bit, read_json, read_png, read_rows, save


def test_evaluation_scores_the_masks_that_inference_writes(trained, new_scans):
    masks = api.run("inference", dataset_dir=new_scans, model=trained) / "masks"
    output = api.run("evaluation", dataset_dir=new_scans, model=trained)
    expected = []
    for row in read_rows(output / "cases.csv"):
        found, truth = (
            read_png(masks / f"{row['input']}_mask.png"),
            read_png(new_scans / row["input"].replace(".", "_mask.")),
        )
        expected.append(2 * (found & truth).sum() / (found.sum() + truth.sum()))
        assert float(row["dice"]) == pytest.approx(expected[-1])
    assert read_json(output / "metrics.json")["dice"]["mean"] == pytest.approx(np.mean(expected))
    assert len(expected) == 5


def test_trained_cases_never_make_the_headline_even_exported_again(train, scans):
    run = train(labeled_ratio=0.25)
    Path("renamed").mkdir()
    for path in scans.iterdir():
        save(f"renamed/x{path.stem}.bmp", read_png(path))
    counts = {}
    for split in ("all", "train", "hidden", "test"):
        metrics = read_json(
            api.run("evaluation", dataset_dir="renamed", model=run, split=split) / "metrics.json"
        )
        counts[split] = [
            part.get("cases")
            for part in (metrics, metrics.get("trained_on", {}), metrics.get("trained_on_unlabeled", {}))
        ]
    assert counts == {
        "all": [2, 6, 10],
        "train": [0, 6, None],
        "hidden": [10, None, None],
        "test": [2, None, None],
    }


def test_evaluation_drops_no_case_silently(trained, new_scans):
    folder = Path(shutil.copytree(new_scans, "new"))
    (folder / "synthetic_003.png").write_bytes(b"")
    with pytest.raises(api.UserError, match=r"synthetic_003\.png"):
        api.run("evaluation", dataset_dir=folder, model=trained)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"_target_": "os.mkdir", "path": "ran"}, "may not run"),
        ({"_target_": "sonoswitch.api.run", "workflow": "training"}, "may not run"),
        ({"_target_": "SaveImaged", "keys": "image", "output_dir": "ran"}, "may not run"),
        ("$__import__('os').mkdir('ran')", "only numbers and text"),
        ({"_target_": "Flipd", "keys": "image", "_mode_": "debug"}, "cannot hold `_mode_`"),
    ],
)
def test_opening_a_model_runs_no_code_from_it(trained, edit, message):
    path = Path(shutil.copytree(trained / "model", "model"), "configs/metadata.json")
    metadata = read_json(path)
    metadata["parts"]["preprocessing"]["transforms"].append(edit)
    path.write_text(json.dumps(metadata))
    with pytest.raises(api.UserError, match=message):
        api.load_model("model")
    assert not Path("ran").exists()


def test_a_damaged_or_newer_model_is_named(trained):
    model = Path(shutil.copytree(trained / "model", "model"))
    flip_a_bit(model / "models/model.pt")
    with pytest.raises(api.UserError, match="not a whole SonoSwitch model"):
        api.load_model(model)
    (model / "configs/metadata.json").write_text('{"format_version": 99}')
    with pytest.raises(api.UserError, match="format version 99"):
        api.load_model(model)


def test_another_tools_masks_are_scored_as_the_model_is(trained, new_scans):
    def scores(**options):
        return read_json(api.run("evaluation", dataset_dir=new_scans, **options) / "metrics.json")

    ours = api.run("inference", dataset_dir=new_scans, model=trained)
    for path in (ours / "masks").iterdir():
        save(Path("theirs", path.name.removesuffix("_mask.png")), 255 * read_png(path))
    assert scores(model=trained) == scores(pred_dir=ours) == scores(pred_dir="theirs")
    Path("theirs/synthetic_002.png").unlink()
    with pytest.raises(api.UserError, match=r"synthetic_002.png: it has no mask in --pred_dir"):
        scores(pred_dir="theirs")


def test_the_true_outlines_cannot_pass_as_predictions():
    save("scans/images/a.png", PHANTOM)
    save("scans/masks/a.png", TRUTH)
    with pytest.raises(api.UserError, match="also read as a true outline"):
        api.run("evaluation", dataset_dir="scans", pred_dir="scans/masks")
