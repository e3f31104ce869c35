"""No patient and no picture is in two splits, now or in a later run."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from sonoswitch import api
from sonoswitch.scripts.dataset.cases import Case
from sonoswitch.scripts.dataset.phantoms import Phantoms
from sonoswitch.scripts.dataset.split import draw_splits, hide_outlines, remember_splits
from sonoswitch.scripts.formats.outlines.region import OutlineRef
from tests import dicoms
from tests.helpers import checked, lesion, read_rows, save, texture


def outlined(count, name="{}"):
    for index in range(count):
        save(f"scans/{name.format(index)}.png", texture(index))
        save(f"scans/{name.format(index)}_mask.png", lesion((48, 64)))


def groups(**options):
    cases = checked(**options).split.cases
    return sorted(sorted(c.name for c in cases if c.group == group) for group in {c.group for c in cases})


def splits(run):
    return {row["input"]: row["split"] for row in read_rows(run / "split.csv")}


@pytest.mark.parametrize("seed", range(25))
def test_as_a_folder_grows_no_group_is_cut_or_changes_split(seed):
    rng = np.random.default_rng(seed)
    patients, has_mask, earlier = rng.integers(40, size=150), np.zeros(150, dtype=bool), []
    for count in (30, 80, 150):
        has_mask |= rng.random(150) < 0.3
        cases = [
            Case(
                name=str(n),
                masks=(OutlineRef("m"),) * int(has_mask[n]),
                fingerprint=f"f{n}",
                group=f"g{patients[n]}",
                identities=(f"patient {patients[n]}",),
            )
            for n in rng.permutation(count)
        ]
        drawn = draw_splits(cases, seed=count, holdout=rng.uniform(0, 0.9), earlier=remember_splits(earlier))
        assert sorted(case.name for case in drawn) == sorted(case.name for case in cases)
        earlier += drawn
        assert len({(case.group, case.split) for case in earlier}) == len({case.group for case in earlier})
        assert any(case.role == "train" for case in drawn)


def test_the_seed_and_the_holdout_decide_the_splits():
    outlined(30)
    splits = [checked(seed=seed).split.cases for seed in (0, 1, 0)]
    assert splits[0] == splits[2] != splits[1]
    assert Counter(case.split for case in splits[0]) == {"train": 24, "val": 3, "test": 3}
    assert Counter(case.split for case in checked(holdout=0.4).split.cases)["test"] == 6


def test_copies_and_screenshots_are_one_group():
    screen = Image.new("L", (320, 240))
    screen.paste(Image.fromarray(texture(0, (160, 200))), (50, 45))
    dicoms.write("scans/a.dcm", dicoms.ultrasound(np.asarray(screen)))
    shot = screen.resize((480, 360)).point(lambda value: 0.8 * value)
    ImageDraw.Draw(shot).text((200, 150), "+ 1.2 cm +", fill=255)
    save("scans/shot.jpg", shot, quality=70)
    shutil.copy(save("scans/b.png", texture(1)), "scans/copy.png")
    save("scans/c.png", texture(2))
    assert groups() == [["a.dcm", "shot.jpg"], ["b.png", "copy.png"], ["c.png"]]


def test_two_cines_need_a_closer_match_than_two_stills():
    blend = (0.45 * texture(0) + 0.55 * texture(1)).astype(np.uint8)
    for name, frames in {
        "a": [texture(0), texture(2)],
        "b": [blend, texture(3)],
        "c": [texture(3)] * 2,
    }.items():
        dicoms.write(f"scans/{name}", dicoms.ultrasound(np.stack(frames)))
    assert groups() == [["a"], ["b", "c"]]
    dicoms.write("scans/a", dicoms.ultrasound(texture(0)))
    assert groups() == [["a", "b", "c"]]


def test_frames_a_moment_apart_are_one_group_unless_many_files_share_their_layout():
    rows, columns = np.indices((48, 64))
    fan, fading = abs(columns - 32) < 0.6 * rows + 8, np.linspace(1.4, 0.1, 48)[:, None]
    frames = [texture(0), 0.3 * texture(0) + 0.7 * texture(1), *map(texture, range(2, 30))]
    for count, expected in ((2, 1), (30, 30)):
        for index, frame in enumerate(frames[:count]):
            save(f"scans/{index}.png", ((96 + frame / 4) * fan * fading).astype(np.uint8))
        assert len(groups()) == expected


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (["7", "8", "7"], [["0", "2"], ["1"]]),
        *[([id] * 3, [["0"], ["1"], ["2"]]) for id in ("", "Anonymous", "SUBJECT1")],
    ],
)
def test_dicom_patients_are_groups_and_placeholders_are_not(ids, expected):
    for index, id in enumerate(ids):
        dicoms.write(f"scans/{index}", dicoms.ultrasound(texture(index), PatientID=id))
    assert groups() == expected


def test_a_pattern_or_a_manifest_names_the_patients():
    for index, name in enumerate(("a/P1_x", "b/p1_y", "b/p2_x")):
        save(f"scans/{name}.png", texture(index))
    assert groups(patient_pattern=r"(p\d+)_") == [["a/P1_x.png", "b/p1_y.png"], ["b/p2_x.png"]]
    with pytest.raises(api.UserError, match="matches no image"):
        groups(patient_pattern="^q")
    Path("m.csv").write_text("image,patient\na/P1_x.png,1\nb/p1_y.png,2\nb/p2_x.png,1")
    assert groups(manifest="m.csv") == [["a/P1_x.png", "b/p2_x.png"], ["b/p1_y.png"]]


def test_lists_that_leak_are_refused_and_a_lookalike_is_left_out_of_training():
    outlined(3)
    save("scans/2.png", texture(1) // 2)
    Path("scans/train.txt").write_text("0.png\n2.png")
    Path("scans/test.txt").write_text("1.png")
    assert [case.name for case in checked().split.cases] == ["0.png", "1.png"]
    shutil.copy("scans/1.png", "scans/2.png")
    with pytest.raises(api.UserError, match=r"1.png: it is in test, but is a copy of 2.png in train"):
        checked().inspection.announce()


def test_labeled_ratio_keeps_the_first_outlines_and_never_opens_the_rest():
    outlined(100)
    names = [f"{index}.png" for index in reversed(range(100))]
    Path("scans/train.txt").write_text("\n".join(names))
    Path("scans/0_mask.png").write_bytes(b"unreadable")
    found = checked(labeled_ratio=0.29)
    assert ([case.name for case in found.split.with_role("train")], found.inspection.problems) == (
        names[:29],
        [],
    )
    with pytest.raises(api.UserError, match="keeps no outline"):
        checked(labeled_ratio=0.001)


def test_a_new_run_inherits_the_split_and_never_tests_on_what_was_trained_on(train):
    folder = Phantoms(count=20, outlined=10, seed=3).write(Path("scans"))
    before = splits(train(dataset_dir=folder, max_iters=1))
    Phantoms(count=30, outlined=30, seed=3).write(folder)
    after = splits(train(dataset_dir=folder, max_iters=1, seed=9))
    assert before.items() <= after.items()
    assert Counter(after.values()) == {"train": 24, "val": 3, "test": 3}
    rows = read_rows(api.run("check", dataset_dir=folder) / "cases.csv")
    assert {row["input"]: row["split"] for row in rows} == after


def test_five_outlines_train_and_the_report_says_what_was_not_measured(train):
    outlined(5)
    run = train(dataset_dir="scans", max_iters=1)
    assert set(splits(run).values()) == {"train"}
    assert all(
        words in (run / "report.html").read_text() for words in ("not measured", "identity is unknown")
    )


def test_a_left_out_lookalike_moves_no_other_images_outline():
    outlined(5)
    save("scans/0.png", texture(4) // 2)
    Path("scans/train.txt").write_text("0.png\n1.png\n2.png\n3.png")
    Path("scans/test.txt").write_text("4.png")
    found = checked()
    later = hide_outlines(found.split.cases, 0.5, found.inspection.folder)  # As `compare` does.
    for cases in (later, checked(labeled_ratio=0.5).split.cases):
        assert [case.name for case in cases if case.role == "train"] == ["1.png"]


def test_a_later_run_knows_patients_by_the_earlier_runs_pattern(train, caplog):
    for seed in range(10):
        save(f"scans/p{seed}/a.png", texture(seed, (24, 40)))
        save(f"scans/p{seed}/a_mask.png", lesion())
    first = read_rows(train(dataset_dir="scans", patient_pattern="^([^/]+)/") / "split.csv")
    (held_out,) = (Path(row["input"]).parent for row in first if row["split"] == "test")
    save(f"scans/{held_out}/new.png", texture(99))
    shutil.copy(f"scans/{held_out}/new.png", f"scans/{held_out}/copy.png")
    caplog.set_level("INFO", "sonoswitch")
    caplog.clear()
    for table in (
        api.run("check", dataset_dir="scans") / "cases.csv",
        train(dataset_dir="scans") / "split.csv",
    ):
        assert {row["input"]: row["split"] for row in read_rows(table)}[f"{held_out}/new.png"] == "test"
    assert f"{held_out}/copy.png = {held_out}/new.png" in caplog.text
    assert caplog.text.count("too few for a reliable score") == 2
