"""The `check` workflow, and training on the mixed folders that it passes."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sonoswitch import api
from sonoswitch.scripts.files import write_table
from tests import dicoms
from tests.helpers import lesion, read_json, read_rows, save, texture

MASK = lesion((48, 64))


@pytest.fixture
def hospital():
    regions = [dicoms.region(0, 0, 63, 47)]
    still = dicoms.ultrasound(
        texture(0), PatientID="1", SequenceOfUltrasoundRegions=regions, Manufacturer="Acme"
    )
    dicoms.write("scans/p1/IM_1", still)
    dicoms.write("scans/p1/SEG_1", dicoms.segmentation(still, MASK, ["mass"]))
    dicoms.write("scans/p2/IM_1", dicoms.ultrasound(np.stack([texture(1), texture(2)]), PatientID="2"))
    save("scans/labels/p2/IM_1/frame1_mask.png", MASK)
    save("scans/black.png", 0 * MASK)
    Path("scans/notes.xml").write_text("<a/>")
    return Path("scans")


def test_the_table_has_a_row_for_each_frame_and_skipped_file(hospital):
    output = api.run("check", dataset_dir=hospital)
    rows = read_rows(output / "cases.csv")
    assert [(row["input"], row["frame"], row["status"]) for row in rows] == [
        ("black.png", "0", "unlabeled"),
        ("notes.xml", "", "skipped"),
        ("p1/IM_1", "0", "labeled"),
        ("p2/IM_1", "0", "unlabeled"),
        ("p2/IM_1", "1", "labeled"),
    ]
    numbers = [float(value) for value in list(rows[2].values())[6:-1]]
    assert numbers == pytest.approx([48, 64, MASK.sum(), *np.argwhere(MASK).mean(0), 0.3, 0.2], abs=0.01)
    page = (output / "report.html").read_text()
    assert (page.count("<img"), "Acme" in page) == (2, True)


def test_all_problems_are_listed_at_once_by_check_and_by_training(hospital, train):
    save(hospital / "a.png", texture(3))
    save(hospital / "a_mask.png", MASK.T)
    save(hospital / "b_mask.png", MASK)
    (hospital / "b.png").write_bytes(b"")
    with pytest.raises(api.UserError, match=r"(?s)b.png: it is empty.*a_mask.png: .*image's size") as refusal:
        api.run("check", dataset_dir=hospital, output_dir="out")
    assert [row["input"] for row in read_rows("out/cases.csv") if row["status"] == "failed"] == [
        "a.png",
        "b.png",
    ]
    with pytest.raises(api.UserError) as again:
        train(dataset_dir=hospital)
    assert str(again.value) == str(refusal.value)


def test_a_mixed_folder_trains_despite_a_black_frame_and_a_cut_unlabelled_file(hospital, train):
    (hospital / "IM_9").write_bytes((hospital / "p2/IM_1").read_bytes()[:900])
    run = train(dataset_dir=hospital)
    metadata = read_json(run / "model/configs/metadata.json")
    assert metadata["provenance"]["counts"] == {"labeled": 2, "unlabeled": 2, "val": 0, "test": 0}
    assert metadata["classes"] == ["background", "mass"]
    assert not api.load_model(run).segment(hospital / "black.png").any()


def test_a_cine_is_scored_once_over_its_outlined_frames(hospital, trained):
    rows = read_rows(api.run("evaluation", dataset_dir=hospital, model=trained) / "cases.csv")
    found = api.load_model(trained).segment(hospital / "p2/IM_1")[1]
    assert [(row["input"], row["frame"]) for row in rows] == [("p1/IM_1", "0"), ("p2/IM_1", "1")]
    assert [int(rows[1][name]) for name in ("truth_px", "predicted_px")] == [MASK.sum(), found.sum()]


@pytest.mark.parametrize(("left", "is_cropped"), [(60, True), (2, False)])
def test_the_crop_is_off_if_it_would_cut_a_training_outline(train, left, is_cropped):
    screen, mask = Image.new("L", (200, 150)), np.zeros((150, 200), dtype=bool)
    screen.paste(Image.fromarray(texture(0, (100, 120))), (50, 30))
    mask[50:70, left : left + 30] = True
    save("scans/a.png", screen)
    save("scans/a_mask.png", mask)
    model = api.load_model(train(dataset_dir="scans", max_iters=1))
    assert (
        model.preprocessing({"image": "scans/a.png"})["image"].count_nonzero() > 0.7 * 32 * 48
    ) == is_cropped
    assert model.segment("scans/a.png").shape == mask.shape


def test_no_cell_becomes_a_formula(tmp_path):
    write_table(
        tmp_path / "t.csv", ["input", "message", "n"], [{"input": "=1+1.png", "message": "@x", "n": -1}]
    )
    assert read_rows(tmp_path / "t.csv") == [{"input": "./=1+1.png", "message": "'@x", "n": "-1"}]
