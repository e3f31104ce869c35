"""What the studio saves is what training reads, and nothing of a person's is lost on the way."""

import json
import os
import re
from pathlib import Path

import nibabel
import numpy as np
import pytest
from scipy import ndimage

from sonoswitch import api
from sonoswitch.scripts.dataset.folds import draw_folds
from sonoswitch.scripts.dataset.legend import class_names
from sonoswitch.scripts.dataset.phantoms import Phantoms
from sonoswitch.scripts.formats.measurements import find_lesions
from sonoswitch.scripts.studio.drawing import filled, stroked, with_region, without_regions_at
from sonoswitch.scripts.studio.views import drawing_view
from tests import dicoms
from tests.helpers import PHANTOM, checked, lesion, outlines, picture, read_rows, save, texture
from tests.studios import RefusedError, packed, studio, unpacked

SHAPE = (24, 40)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("labels_dir", [None, "elsewhere/drawn"])
def test_each_kind_of_scan_gets_the_outline_that_training_reads(labels_dir):
    names = ["a.png", "a.jpg", "images/x/b.png", "<b> =1.png", os.fsdecode(b"\xe9.png")]
    for seed, name in enumerate(names):
        save(Path("scans", name), picture(seed))
    dicoms.write("scans/p/IM_1", dicoms.ultrasound(np.stack([picture(seed) for seed in (7, 8, 9)])))
    nibabel.save(nibabel.Nifti1Image(np.dstack([picture(5).T, picture(6).T]), np.eye(4)), "scans/v.nii.gz")
    before, drawn = contents("scans"), {}
    with studio(dataset_dir="scans", labels_dir=labels_dir) as page:
        for shift, item in enumerate(page.get("scans")):
            view, mask = page.get(f"scans/{item['key']}"), np.roll(lesion(), shift, 1)
            assert page.save(view, mask)["state"] == "outlined"
            drawn[item["name"]] = {view["frame"]: mask}
        page.save(page.view("p/IM_1", "frame=2"), is_normal=True)
        drawn["p/IM_1"][2] = np.zeros(SHAPE)
    drawn[names[-1]] = drawn.pop("\N{REPLACEMENT CHARACTER}.png")
    np.testing.assert_equal(outlines(labels_dir=labels_dir), drawn)
    assert contents("scans") == before if labels_dir else before.items() < contents("scans").items()
    with studio(dataset_dir="scans", labels_dir=labels_dir) as page:
        assert page.view("p/IM_1")["marked"] == [1, 2]
        assert page.get("scans/progress")["outlined"]["count"] == 7


def test_an_erased_outline_is_not_a_normal_scan_and_can_be_restored():
    save("scans/a.png", picture())
    save("scans/a_mask.png", 255 * lesion())
    with studio(dataset_dir="scans") as page:
        view = page.view("a.png")
        for shift in (1, 2, 3):
            view = page.save(view, np.roll(lesion(), shift, 1), visit="one")
        assert len(view["versions"]) == 1
        assert np.array_equal(outlines()["a.png"][0], np.roll(lesion(), 3, 1))
        view = page.save(view, np.zeros(SHAPE), visit="one")
        assert (view["state"], outlines()) == ("todo", {})
        for version, shift in zip(list(view["versions"]), (3, 0), strict=True):
            view = page.send("POST", f"scans/{view['key']}/0/restore", version=version, seen=view["revision"])
            assert np.array_equal(outlines()["a.png"][0], np.roll(lesion(), shift, 1))
        with pytest.raises(RefusedError, match="no such earlier outline"):
            page.send(
                "POST", f"scans/{view['key']}/0/restore", version="../../../../a", seen=view["revision"]
            )


def test_a_line_that_was_never_filled_can_be_mended():
    save("scans/a.png", texture(0, (80, 100)))
    disc = np.hypot(*(np.indices((80, 100)) - 40)) < 30
    save("scans/a_mask.png", 255 * (disc ^ ndimage.binary_erosion(disc)).astype(np.uint8))
    with studio(dataset_dir="scans") as page:
        view = page.view("a.png")
        drawing = page.send("POST", f"scans/{view['key']}/0/edit", mask=view["drawing"]["mask"], tool="fill")
        page.save(view, unpacked(drawing, disc.shape))
    assert np.array_equal(outlines()["a.png"][0], disc)


def test_an_outline_is_shown_along_the_edges_of_its_pixels():
    mask = np.pad(np.ones((2, 3), np.uint8), ((5, 17), (10, 27)))
    (path,) = drawing_view(mask, api.open_scan(picture()))["paths"]
    points = np.array(re.findall(r"([\d.]+),([\d.]+)", path["path"]), float)
    assert (points.min(0).tolist(), points.max(0).tolist()) == ([10, 5], [13, 7])


def test_a_second_studio_cannot_overwrite_the_first_unseen():
    save("scans/a.png", picture())
    with studio(dataset_dir="scans") as first, studio(dataset_dir="scans") as second:
        shown = second.view("a.png")
        first.save(first.view("a.png"), lesion())
        with pytest.raises(RefusedError, match=r"409 .* changed elsewhere"):
            second.save(shown, is_normal=True)
        assert np.array_equal(unpacked(second.view("a.png")["drawing"], SHAPE), lesion())


def labelme(name, **boxes):
    shapes = [{"label": label, "shape_type": "rectangle", "points": box} for label, box in boxes.items()]
    content = {"shapes": shapes, "imagePath": f"{name}.png", "imageHeight": 24, "imageWidth": 40}
    Path(f"scans/{name}.json").write_text(json.dumps(content))


def test_what_the_studio_would_spoil_or_training_would_miss_is_locked():
    for seed, name in enumerate(["drawn", "ignoring", "Twin", "twin"]):
        save(f"scans/{name}.png", picture(seed))
    labelme("drawn", lesion=[[2, 2], [9, 9]])
    save("scans/ignoring_mask.png", np.where(np.roll(lesion(), 20, 1), 255, lesion()).astype(np.uint8))
    causes = {"drawn": "outlined in drawn.json", "ignoring": "ignored pixels", "twin": "also fit Twin.png"}
    with studio(dataset_dir="scans") as page:
        for name, cause in causes.items():
            with pytest.raises(RefusedError, match=cause):
                page.save(page.view(f"{name}.png"), lesion())
    Path("scans/manifest.csv").write_text("image,mask\ndrawn.png,\n")
    with studio(dataset_dir="scans") as page:
        assert "manifest" in page.view("drawn.png")["locked"]
    assert not Path("scans/labels").exists()


def test_named_classes_reach_training_beside_those_of_other_tools():
    for seed, name in enumerate("ab"):
        save(f"scans/{name}.png", picture(seed))
    labelme("a", thyroid=[[2, 2], [19, 19]], nodule=[[4, 4], [9, 9]])
    before, mask = outlines()["a.png"], 3 * lesion() + 2 * np.roll(lesion(), 20, 1)
    with studio(dataset_dir="scans") as page:
        for name in ("Artery", "carotid"):
            page.send("PUT", "scans/classes", number=3, name=name)
        refused = [(1, "lump", "other outlines"), (4, "Nodule", "taken"), (4, "void", "taken")]
        for number, name, cause in [*refused, (4, "7", "a letter"), (6, "vein", "at most")]:
            with pytest.raises(RefusedError, match=cause):
                page.send("PUT", "scans/classes", number=number, name=name)
        page.save(page.view("b.png"), mask)
    assert class_names(checked().split.rules.legend) == ["background", "nodule", "thyroid", "carotid"]
    np.testing.assert_equal(outlines(), {"a.png": before, "b.png": {0: mask}})


def test_the_queue_gives_each_patient_a_turn_and_says_what_is_lacking():
    for number, patient in enumerate("AAAABBBCCD"):
        dicoms.write(f"scans/IM_{number}", dicoms.ultrasound(picture(number), PatientID=f"P{patient}"))
    with studio(dataset_dir="scans") as page:
        patients = "".join("AAAABBBCCD"[int(item["name"][3:])] for item in page.get("scans"))
        assert (set(patients[:4]), set(patients[4:7])) == (set("ABCD"), set("ABC"))
        page.save(page.view("IM_0"), lesion())
        page.save(page.view("IM_1"), is_normal=True)
        assert [item["name"] for item in page.get("scans?show=normal")] == ["IM_1"]
        advice = " ".join(page.get("scans/progress")["advice"])
    assert "Outline 24 more" in advice
    assert "Tick 9 more" in advice
    assert "with a lesion: about 0" in advice


def test_a_draft_is_the_models_mask_and_no_outline_until_it_is_accepted(trained):
    save("scans/a.png", PHANTOM)
    expected = api.load_model(trained).segment("scans/a.png")
    with studio(dataset_dir="scans", model=trained) as page:
        while "Drafts by" not in "".join(page.get("scans/progress")["notes"]):
            pass
        view = page.view("a.png", "ahead=")
        assert expected.any()
        assert np.array_equal(unpacked(view["drawing"], PHANTOM.shape), expected)
        assert (view["state"], outlines()) == ("todo", {})
        assert page.save(view, expected, is_guided=True)["kind"] == "guided"
    assert np.array_equal(outlines()["a.png"][0], expected)


def test_no_score_rests_on_a_models_mask_that_a_person_approved(trained):
    Phantoms(count=20, outlined=8, seed=3).write(Path("scans"))
    with studio(dataset_dir="scans") as page:
        guided = {item["name"] for item in page.get("scans?show=todo")}
        for name in guided:
            page.save(page.view(name), np.pad(lesion(), ((0, 96), (0, 120))), is_guided=True)
    split = checked(holdout=0.5).split
    assert guided <= {case.name for case in split.with_role("train")}
    assert guided.isdisjoint(case.name for fold in draw_folds(split, 2, 0) for case in fold.with_role("test"))
    scored = read_rows(api.run("evaluation", dataset_dir="scans", model=trained) / "cases.csv")
    assert len(scored) == 8
    Path("scans/test.txt").write_text("\n".join(guided))
    assert {(c.split, c.masks) for c in checked().split.cases if c.name in guided} == {("test", ())}


def test_bad_requests_get_their_cause_and_change_nothing():
    save("scans/a.png", picture())
    Path("scans/broken.png").write_bytes(b"no picture")
    with studio(dataset_dir="scans") as page:
        view = page.view("a.png")
        edit, blank = f"scans/{view['key']}/0/edit", packed(np.zeros(SHAPE))
        for attempt, cause in [
            (lambda: page.view("broken.png"), "not a picture"),
            (lambda: page.get("scans/a.png"), "not in this folder"),
            (lambda: page.view("a.png", "frame=-1"), "no frame -1"),
            (lambda: page.save(view | {"frame": 1}, lesion()), "no frame 1"),
            (lambda: page.save(view, 2 * lesion()), "does not fit"),
            (lambda: page.save(view, np.zeros(10**7)), "does not fit"),
            (lambda: page.send("POST", edit, mask="é", tool="clear"), "does not fit"),
            (lambda: page.send("POST", edit, mask=blank, tool="brush", radius_px=1e9), "radius_px"),
            (
                lambda: page.send("POST", edit, mask=blank, tool="outliner", box=[1, 1, 9, 9]),
                "Only the brush",
            ),
            (lambda: page.get("results"), "--results_dir"),
            (lambda: page.get("training/report"), "no report"),
        ]:
            with pytest.raises(RefusedError, match=f"400 .*{cause}"):
                attempt()
    assert len(contents("scans")) == 2


@pytest.mark.parametrize("seed", range(10))
def test_a_stroke_covers_what_lies_within_its_radius(seed):
    rng = np.random.default_rng(seed)
    start, end, radius = rng.uniform(-5, 50, 2), rng.uniform(-5, 50, 2), rng.uniform(0.5, 8)
    centres = np.moveaxis(np.indices((40, 60)), 0, -1) + 0.5
    along = ((centres - start) @ (end - start) / np.sum((end - start) ** 2)).clip(0, 1)
    distance = np.linalg.norm(centres - start - along[..., None] * (end - start), axis=-1)
    painted = stroked(np.ones((40, 60), np.uint8), [start, end], radius_px=radius, number=0) == 0
    assert painted[distance < radius - 1.5].all()
    assert not painted[distance > radius + 1.5].any()


def test_a_traced_border_is_filled_but_a_wall_only_on_request():
    ring = [(40 + 30 * np.sin(angle), 50 + 30 * np.cos(angle)) for angle in np.linspace(0, 2 * np.pi, 60)]
    line, wall = (stroked(np.zeros((80, 100), np.uint8), ring, radius_px=r, number=2) for r in (1, 6))
    assert (line[40, 50], wall[40, 50]) == (2, 0)
    assert np.array_equal(filled(wall, 2) == 2, ndimage.binary_fill_holes(wall))
    assert not filled(np.zeros((5, 5), np.uint8), 1).any()


def test_a_region_replaces_its_own_class_and_spares_what_lies_inside_it():
    mask, region = np.zeros((10, 30), np.uint8), np.zeros((10, 30), bool)
    mask[1:9, 1:6], mask[3:5, 8:10], mask[1:3, 25:28], region[2:8, 4:14] = 1, 2, 1, True
    expected = region.astype(np.uint8)
    expected[3:5, 8:10], expected[1:3, 25:28] = 2, 1
    assert np.array_equal(with_region(mask, region, 1), expected)
    assert np.array_equal(without_regions_at(mask, [(1.5, 26.5)]), mask * (np.arange(30) < 20))


@pytest.mark.parametrize("seed", range(5))
def test_calipers_are_as_long_as_the_measured_axes_and_enclose_the_lesion(seed):
    found = find_lesions((texture(seed) > 140).astype(np.uint8), lambda _: (0.2, 0.3))[0]
    points = (np.argwhere(found.inside.unpack()) + found.corner + 0.5) * (0.2, 0.3)
    for (start, end), axis in zip(found.calipers * (0.2, 0.3), ("long", "short"), strict=True):
        length = found.measures[f"{axis}_axis_mm"]
        along = (points - start) @ (end - start) / length
        assert np.linalg.norm(end - start) == pytest.approx(length, abs=1e-3)
        assert 0 < along.min() < 0.2
        assert 0 < length - along.max() < 0.2
