import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from sonoswitch import api
from sonoswitch.scripts.prediction.selection import choose_varied
from tests import dicoms
from tests.helpers import PHANTOM, SMALL_ENCODER, outlines, read_json, read_png, read_rows, save, texture


def edit(path, change):
    content = read_json(path)
    change(content)
    Path(path).write_text(json.dumps(content))


@pytest.mark.parametrize("seed", range(5))
def test_picks_cover_the_clusters_that_have_no_outline_and_pass_outliers_by(seed):
    rng = np.random.default_rng(seed)
    clusters = np.repeat(np.arange(7), [20, 20, 20, 20, 1, 1, 1])
    features = 5 * rng.normal(size=(7, 16))[clusters] + rng.normal(size=(83, 16))
    common = {"outlined": np.arange(83) == 0, "weights": np.ones(83), "count": 3}
    picks = choose_varied(features, groups=list(map(str, range(83))), **common)
    assert sorted(clusters[index] for index, _ in picks) == [1, 2, 3]
    assert all(20 <= stands_for <= 23 for _, stands_for in picks)
    patients = np.minimum(np.arange(83), 3)
    assert sorted(patients[index] for index, _ in choose_varied(features, groups=patients, **common)) == [
        1,
        2,
        3,
    ]


def test_before_any_model_the_drafts_are_blank():
    output = api.run("suggest", count=3, **SMALL_ENCODER)
    rows = read_rows(output / "suggestions.csv")
    assert len({row["input"] for row in rows}) == 3
    assert [read_json(output / row["draft"])["shapes"] for row in rows] == [[]] * 3


def test_a_draft_counts_only_once_corrected_or_accepted_and_is_then_never_overwritten(trained, scans):
    folder = Path(shutil.copytree(scans, "scans"))
    before = outlines()
    output = api.run("suggest", dataset_dir=folder, model=trained, count=4)
    rows = read_rows(output / "suggestions.csv")
    corrected, accepted, saved_again, _ = (output / row["draft"] for row in rows)
    assert not {row["input"] for row in rows} & set(before)
    edit(corrected, lambda draft: draft["shapes"][0]["points"].pop())
    edit(accepted, lambda draft: draft["flags"].update(reviewed=True))
    edit(saved_again, lambda draft: draft.update(version="5.8.1", imageData=None))
    work = corrected.read_bytes()
    shutil.copytree(output / "drafts", folder, dirs_exist_ok=True)
    after = outlines()
    assert after.keys() - before.keys() == {row["input"] for row in rows[:2]}
    assert (
        after[rows[1]["input"]][0] == api.load_model(trained).segment(folder / rows[1]["input"])
    ).mean() > 0.99
    shutil.rmtree(folder / "labels")
    api.run("suggest", dataset_dir=folder, model=trained, count=1)
    assert (corrected.read_bytes(), set((output / "drafts/labels").glob("*.json"))) == (
        work,
        {corrected, accepted},
    )


def test_drafts_of_a_cine_and_of_a_numbered_still_outline_their_own_frames(trained):
    dicoms.write("scans/p/IM_1", dicoms.ultrasound(np.stack([0 * PHANTOM, PHANTOM])))
    dicoms.write("scans/p/007", dicoms.ultrasound(PHANTOM[::-1]))
    output = api.run("suggest", dataset_dir="scans", model=trained)
    for name in ("IM_1/frame00001", "007"):
        edit(output / f"drafts/labels/p/{name}.json", lambda draft: draft["flags"].update(reviewed=True))
    shutil.copytree(output / "drafts", "scans", dirs_exist_ok=True)
    found = {
        name: {frame: mask.any() for frame, mask in own.items()} for name, own in outlines(holdout=0).items()
    }
    assert found == {"p/007": {0: True}, "p/IM_1": {1: True}}


def test_a_picture_lies_beside_each_draft_and_a_second_round_undoes_no_correction(trained):
    def one_round():
        output = api.run("suggest", dataset_dir="scans", model=trained)
        return output, [output / row["draft"] for row in read_rows(output / "suggestions.csv")]

    def correct(path, side):
        square = {"label": "lesion", "shape_type": "rectangle", "points": [[0, 0], [side, side]]}
        edit(path, lambda draft: draft.update(shapes=[square]))

    for name, pixels in {"a.png": PHANTOM, "b.png": texture(0)}.items():
        save(f"scans/{name}", pixels)
    output, _ = one_round()
    draft = output / "drafts/labels/a.png.json"
    np.testing.assert_array_equal(read_png(draft.with_name(read_json(draft)["imagePath"])), PHANTOM)
    correct(draft, 5)
    shutil.copytree(output / "drafts", "scans", dirs_exist_ok=True)
    correct("scans/labels/a.png.json", 6)
    _, (again,) = one_round()
    correct("scans/labels/b.png.json", 7)
    shutil.copytree(output / "drafts", "scans", dirs_exist_ok=True)
    assert {name: own[0].sum() for name, own in outlines().items()} == {"a.png": 36, "b.png": 49}
    (kept,) = (output / "earlier-drafts").rglob("*.json")
    assert read_json(kept)["shapes"][0]["points"][1] == [5, 5]
    correct(again, 8)
    shutil.copytree(output / "drafts", "scans", dirs_exist_ok=True)
    assert outlines()["b.png"][0].sum() == 64
