"""Inference, evaluation and the stored model."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sonoswitch import api
from tests.helpers import lesion, picture, read_json, read_png, read_rows, save


def infer(model, folder="in"):
    return api.run("inference", dataset_dir=folder, model=model, output_dir="out")


def test_masks_mirror_the_input_on_their_own_grids(trained):
    shapes = {
        "a.png": (24, 40),
        "a.jpg": (301, 77),
        "p1/<b>.png": (50, 50),
        "=x.png": (20, 30),
        "p2/a.png": (1, 9),
    }
    for name, shape in shapes.items():
        save(Path("in", name), picture(shape=shape))
    Path("in/notes.xml").touch()
    output = infer(trained)
    rows = {row["input"].removeprefix("./"): row for row in read_rows(output / "results.csv")}
    assert rows.pop("notes.xml")["status"] == "skipped"
    assert len({row["mask"] for row in rows.values()}) == len(shapes)
    model = api.load_model(trained)
    for name, shape in shapes.items():
        mask = read_png(output / rows[name]["mask"])
        assert (mask.shape, mask.sum(), rows[name]["area_mm2"]) == (shape, int(rows[name]["area_px"]), "")
        np.testing.assert_array_equal(mask, model.segment(Path("in", name)))
    assert "<b>" not in (output / "report.html").read_text()


def test_a_bad_file_fails_the_command_once_and_stops_no_other(trained):
    save("in/good.png", picture())
    Path("in/-bad.png").write_bytes(b"")
    with pytest.raises(api.UserError, match=r"-bad\.png: it is empty"):
        infer(trained)
    assert [row["status"] for row in read_rows(infer(trained) / "results.csv")] == ["failed", "ok"]


def test_an_edited_mask_is_kept(trained):
    save("in/a.png", picture())
    mask = save(infer(trained) / "masks/a.png_mask.png", lesion())
    assert "edited" in read_rows(infer(trained) / "results.csv")[0]["message"]
    np.testing.assert_array_equal(read_png(mask), lesion())


def test_an_output_folder_inside_the_input_is_not_input(trained):
    save("a.png", picture())
    save(infer(trained, ".") / "screenshot.png", picture())
    assert [row["input"] for row in read_rows(infer(trained, ".") / "results.csv")] == ["a.png"]


def test_evaluation_scores_the_masks_that_inference_writes(trained, new_scans):
    masks = infer(trained, new_scans) / "masks"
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


def test_trained_cases_never_make_the_headline_even_renamed(train, scans):
    run = train(labeled_ratio=0.25)
    Path("renamed").mkdir()
    for path in scans.iterdir():
        shutil.copy(path, f"renamed/x{path.name}")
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
    (model / "models/model.pt").write_bytes(b"cut")
    with pytest.raises(api.UserError, match="not a whole SonoSwitch model"):
        api.load_model(model)
    (model / "configs/metadata.json").write_text('{"format_version": 99}')
    with pytest.raises(api.UserError, match="format version 99"):
        api.load_model(model)


def test_folders_of_one_name_do_not_share_results(trained):
    for site in "AB":
        save(f"{site}/images/{site}.png", picture())
    outputs = [api.run("inference", dataset_dir=f"{site}/images", model=trained) for site in "ABA"]
    assert [output.name for output in outputs] == [
        "images-inference",
        "images-inference-2",
        "images-inference",
    ]
    with pytest.raises(api.UserError, match=r"holds the results of inference on .*A/images"):
        api.run("inference", dataset_dir="B/images", model=trained, output_dir=outputs[0])


def test_a_folder_of_scans_cannot_become_an_output_folder(trained):
    save("in/ward/day/a.png", picture())
    with pytest.raises(api.UserError, match="holds pictures of yours"):
        api.run("inference", dataset_dir="in", model=trained, output_dir="in/ward")


def test_odd_files_fail_alone(trained):
    save("in/good.png", picture())
    save(f"in/{'n' * 245}.png", picture())
    save("in/lab.tif", Image.new("LAB", (9, 9)))
    Path("in/link.png").symlink_to("nowhere")
    with pytest.raises(api.UserError, match="These files failed"):
        infer(trained)
    assert [row["status"] for row in read_rows("out/results.csv")] == ["ok", "failed", "failed", "failed"]
