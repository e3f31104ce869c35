"""A split that the user expressed is honoured, and what belongs together stays together."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from sonoswitch import api
from tests import dicoms, exports
from tests.helpers import checked, lesion, read_rows, save, texture

SHAPE = (24, 40)


def outlined(names, mask="{}_mask".format, texts=None):
    for seed, name in enumerate(names):
        save(f"scans/{name}.png", texture(seed, SHAPE))
        if mask:
            save(f"scans/{mask(name)}.png", lesion())
    for name, text in (texts or {}).items():
        Path("scans", name).parent.mkdir(parents=True, exist_ok=True)
        Path("scans", name).write_text(text)


def splits(**options):
    found = checked(**options)
    found.inspection.announce()
    return {case.name.removesuffix(".png"): case.split for case in found.split.cases}


def group_sizes(**options):
    return sorted(Counter(case.group for case in checked(**options).split.cases).values())


@pytest.mark.parametrize(
    "names",
    [
        ["train/a", "valid/a", "test/a"],
        ["Training Set/benign/a", "Validation Set/benign/a", "Hold-out/a"],
        ["training/train2017/a", "training/val2017/a", "training/testset/a"],
        ["train_1", "val_1", "test_1"],
    ],
)
def test_folders_and_names_give_the_split(names):
    outlined(names)
    assert splits() == dict(zip(names, ["train", "val", "test"], strict=True))


@pytest.mark.parametrize(
    "texts",
    [
        {"splits/train.txt": "1\n2", "splits/test.txt": "3", "splits/trainval.txt": "1\n2\n3"},
        {"train_list.txt": "1.png 0\n2.png 1", "test_list.txt": "data/obj/3.png", "test notes.txt": "None."},
        {"train.csv": "n,file\n3,1.png\n1,2.png", "test.csv": "Held out,\nn,file\n2,3.png\n,"},
        {"splits.json": json.dumps({"train": [1, 2], "test": ["3.png"]})},
        {"manifest.csv": "image,set\n1.png,train\n2.png,train\n3.png,test"},
        {"manifest.csv": "image,Usage\n1,Training\n2,\n3,Testing"},
        {"lists/test.txt": "3.png"},
    ],
)
def test_lists_and_manifests_of_any_usual_form_give_the_split(texts):
    outlined("123", texts=texts)
    assert splits() == {"1": "train", "2": "train", "3": "test"}


def test_exports_give_the_split():
    coco = exports.coco([("mass", 2, 2, 9, 9)])["annotations/instances.json"]
    outlined("ab", None, {"instances_train.json": coco, "instances_val.json": coco.replace("a.png", "b.png")})
    assert splits() == {"a": "train", "b": "val"}
    shutil.rmtree("scans")
    texts = {f"labels/{name}/a.txt": "0 0 0 0.5 0 0.5 0.5" for name in "xy"}
    outlined(["images/x/a", "images/y/a"], None, texts | {"data.yaml": "train: images/y\ntest: images/x"})
    assert splits() == {"images/x/a": "test", "images/y/a": "train"}


def test_a_split_that_cannot_be_read_and_an_unknown_column_are_named(caplog):
    outlined("123", texts={"cohort.csv": "file,part\n1.png,train\n3.png,test"})
    with pytest.raises(api.UserError, match=r"cohort\.csv: it seems to give a split"):
        splits()
    Path("scans/split.json").write_text('{"test": ["3.png",]}')
    with pytest.raises(api.UserError, match=r"split\.json: it cannot be read"):
        splits()
    Path("scans/split.json").unlink()
    Path("scans/cohort.csv").write_text("image,is_test\n1.png,0\n3.png,1")
    with pytest.raises(api.UserError, match="column `is_test` but no `split`"):
        splits(manifest="cohort.csv")
    Path("scans/cohort.csv").write_text("image,cohort\n1.png,A\n3.png,B")
    assert splits(manifest="cohort.csv").keys() == {"1", "3"}
    assert "`cohort` are not read" in caplog.text


def test_a_lone_test_folder_is_the_whole_test_set_and_an_unlabelled_one_is_not_trained_on():
    outlined([*(f"imagesTr/{n}_0000" for n in range(20)), "imagesTs/20_0000"], None)
    for number in range(20):
        save(f"scans/labelsTr/{number}.png", lesion())
    assert (Counter(splits().values()), splits()["imagesTs/20_0000"]) == (
        {"train": 16, "val": 2, "test": 3},
        "test",
    )
    shutil.rmtree("scans")
    outlined([*map(str, range(20)), "test/a"])
    assert [name for name, split in splits().items() if split == "test"] == ["test/a"]


def test_the_split_follows_the_images_through_renames_and_a_finished_run_stays_finished(train):
    outlined(map(str, range(15)))
    first = train(dataset_dir="scans", max_iters=1)
    before = {row["input"].removesuffix(".png"): row["split"] for row in read_rows(first / "split.csv")}
    record = json.loads((first / "run.json").read_text())
    for case in record["cases"]:  # As a release that grouped less would have stored it.
        case["group"] = case["name"]
    (first / "run.json").write_text(json.dumps(record))
    assert train(dataset_dir="scans", max_iters=1) == first
    shutil.rmtree("scans")
    outlined(f"new/{99 - n}" for n in range(25))
    rows = read_rows(api.run("check", dataset_dir=Path("scans").rename("study"), seed=5) / "cases.csv")
    after = {str(99 - int(Path(row["input"]).stem)): row["split"] for row in rows}
    assert before.items() < after.items()
    assert Counter(before.values()) == {"train": 11, "val": 2, "test": 2}


def test_an_image_moved_to_the_test_list_stops_the_resume(cut_short, train):
    outlined("1234", texts={"train.txt": "1\n2\n3", "test.txt": "4"})
    cut_short(1, dataset_dir="scans")
    for training in ("1\n3", "1\n2\n3"):
        outlined([], texts={"train.txt": training, "test.txt": "4\n2"})
        with pytest.raises(api.UserError, match=r"2\.png was in train, and is now in test"):
            train(dataset_dir="scans")


@pytest.mark.parametrize(
    ("folders", "sizes"),
    [
        (["Abel", "Baker", "Cole", "Dunn", "Egan", "Ford"], [2] * 6),
        (["benign/p1", "benign/p2", "malignant/p1"], [2, 4]),
        ([f"site {site}/{name}{site}" for site in "AB" for name in ("Abel", "Baker", "Cole")], [2] * 6),
        (["benign", "malignant"], [1] * 4),
        (["Benign", "malignant", "normal", "cysts", "BI-RADS 4a", "class_3"], [1] * 12),
    ],
)
def test_a_patients_subfolder_is_one_group_and_a_diagnosis_is_not(folders, sizes):
    outlined(f"{folder}/{name}" for folder in folders for name in "ab")
    assert group_sizes() == sizes


def test_a_guess_from_subfolders_does_not_overrule_the_users_split():
    outlined(["train/p1/a", "test/p1/a"])
    assert splits() == {"train/p1/a": "train", "test/p1/a": "test"}


def test_a_subfolder_joins_a_picture_to_its_dicom_patient_but_not_two_patients():
    for seed, (name, id) in enumerate({"p1/a": "7", "p2/a": "8", "p2/b": "9"}.items(), 5):
        dicoms.write(f"scans/{name}", dicoms.ultrasound(texture(seed), PatientID=id))
    outlined(["p1/c", "p2/c"], None)
    assert group_sizes() == [1, 1, 1, 2]


def test_patient_0_is_a_patient_and_an_id_that_most_files_share_is_none():
    outlined("abcd", texts={"manifest.csv": "image,patient\na,0\nb,0\nc,0\nd,1"})
    assert group_sizes() == [1, 3]
    for ids, sizes in ((["0"] * 3 + ["1", "2", "3"], [1, 1, 1, 3]), (["US"] * 9 + ["7"], [1, 3, 3, 3])):
        shutil.rmtree("scans")
        for seed, id in enumerate(ids):
            study = f"2.25.{seed // 3 if id == 'US' else 10 + seed}"
            dicoms.write(
                f"scans/{seed}", dicoms.ultrasound(texture(seed), PatientID=id, StudyInstanceUID=study)
            )
        assert group_sizes() == sizes


def test_mirrored_and_turned_copies_are_one_group():
    rng = np.random.default_rng(0)
    for seed in range(8):
        scan, angles = Image.fromarray(texture(seed, (96, 128))), rng.uniform(-40, 40, 2)
        copies = [scan, ImageOps.mirror(scan), scan.rotate(90, expand=True), scan.rotate(angles[0])]
        for number, copy in enumerate([*copies, ImageOps.flip(scan).rotate(angles[1], expand=True)]):
            save(f"scans/{number}{seed}.jpg", copy, quality=85)
    assert group_sizes() == [5] * 8


def test_roboflows_copies_of_one_source_are_one_group_however_they_look():
    outlined(f"{source}_png.rf.{number:032x}" for number, source in enumerate("aaabb"))
    assert group_sizes() == [2, 3]


def test_new_images_of_trained_patients_and_jpeg_copies_are_set_apart(train):
    def scan(name, seed, **header):
        dicoms.write(name, dicoms.ultrasound(texture(seed, SHAPE), **header))
        save(f"{name}_mask.png", lesion())

    outlined(["patient7/a", "patient8/a"])
    for seed in (2, 3):
        scan(f"scans/{seed}", seed, PatientID=f"MRN-4471{seed}")
    model = shutil.copytree(train(dataset_dir="scans", max_iters=1) / "model", "elsewhere/model")
    shutil.rmtree("runs")
    scan("new/again", 10, PatientID="MRN-44712")
    scan("new/stranger", 11, PatientID="MRN-44719")
    for name, seed in {"patient7/b": 12, "patient9/b": 13, "copy": 1}.items():
        save(f"new/{name}.jpg", texture(seed, SHAPE), quality=70)
        save(f"new/{name}_mask.png", lesion())
    rows = read_rows(api.run("evaluation", dataset_dir="new", model=model) / "cases.csv")
    assert {row["input"] for row in rows if not row["seen_as"]} == {"stranger", "patient9/b.jpg"}
    assert [row["seen_as"] for row in rows].count("train") == 3
    stored = b"".join(path.read_bytes() for path in Path(model).rglob("*.*")).lower()
    assert (b"mrn-4471" in stored, b"patient7" in stored) == (False, False)
