"""Which files are cases, and which outline belongs to which image."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from pydicom.data import get_testdata_file

from sonoswitch.scripts.dataset.discovery import open_folder
from tests import dicoms
from tests.helpers import checked, lesion, picture, save


def folder_of(*names, texts=None, **options):
    """Pairing decodes nothing, so each file holds just its own name."""
    for name, content in ({name: name for name in names} | (texts or {})).items():
        Path("scans", name).parent.mkdir(parents=True, exist_ok=True)
        Path("scans", name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return open_folder("scans", **options)


def pairs(folder):
    assert not folder.problems
    return {image: [outline.file for outline in outlines] for image, outlines in folder.images.items()}


@pytest.mark.parametrize(
    ("image", "masks", "options"),
    [
        ("a.png", ["a_mask.png"], {}),
        ("a (4).png", ["a (4)_mask.png", "a (4)_mask_1.png"], {}),
        ("images/x/a.jpg", ["labels/x/a.png"], {}),
        ("site/Images/A.JPEG", ["site/Masks/a_MASK.PNG"], {}),
        ("imagesTr/a_0000.png", ["labelsTr/a.png"], {}),
        ("a.1.png", ["labels/a.1.png"], {}),
        ("1.2.840.9.dcm", ["1.2.840.9_mask.nii.gz"], {}),
        ("e\u0301.png", ["\u00e9_mask.png"], {}),
        ("a.png", ["a-gt.png"], {"mask_suffix": "-gt"}),
        ("us/b.png", ["drawn/b.png"], {"labels_dir": "drawn"}),
        ("part-image/0001.jpg", ["part-mask/0001.jpg"], {}),
        ("JPEGImages/b.jpg", ["SegmentationClass/b.png"], {}),
        ("img_dir/x/b.png", ["ann_dir/x/b.png"], {}),
        ("original/b.png", ["Ground Truth/b.png"], {}),
        ("thyroid_seg/b.png", ["thyroid_seg/b_gt.png", "thyroid_seg/b_gt_2.png"], {}),
        ("image_07.png", ["mask_07.png"], {}),
        ("b.png", ["seg-b.nii.gz"], {}),
        ("p1/scan.nii", ["p1/label.nii"], {}),
        ("p1/p1.png", ["p1/Mask.png"], {}),
    ],
)
def test_masks_find_their_image(image, masks, options):
    assert pairs(folder_of(image, *masks, "other/a.png", **options)) == {image: masks, "other/a.png": []}


@pytest.mark.parametrize("seed", range(20))
def test_any_mix_of_layouts_pairs_each_mask_with_its_own_image(seed):
    rng, expected = np.random.default_rng(seed), {}
    places = ["", "p1/", "p2/", "p1/day 2/", "2024_01/a,b#2/"]
    stems = ["a", "a (1)", "a_1", "IM.0001", "\u00e9", "mask", "a b"]
    for index in rng.choice(len(places) * len(stems), 15, replace=False):
        place, stem = places[index % len(places)], stems[index // len(places)]
        image, masks = [
            (f"{place}{stem}.jpg", []),
            (f"{place}{stem}.PNG", [f"{place}{stem.upper()}_mask.png"]),
            (f"{place}{stem}.bmp", [f"{place}{stem}_mask.png", f"{place}{stem}_mask_1.png"]),
            (f"images/{place}{stem}.tif", [f"labels/{place}{stem}.png"]),
            (f"{place}images/{stem}.nii.gz", [f"{place}masks/{stem}.nrrd"]),
        ][rng.integers(5)]
        expected[image] = masks
    assert pairs(folder_of(*expected, *(mask for masks in expected.values() for mask in masks))) == expected


@pytest.mark.parametrize("options", [{}, {"labels_dir": "one-mask"}])
def test_what_all_images_share_does_not_count_and_what_tells_them_apart_does(options):
    expected = {
        f"{part}-image/bus_{n}-l.png": [f"{part}-mask/mask_{n}-l.png"]
        for part in ("one", "two")
        for n in "12"
    }
    folder = folder_of(*expected, *(own[0] for own in expected.values()), "two-mask/mask_1-r.png", **options)
    assert (pairs(folder), list(folder.skipped)) == (expected, ["two-mask/mask_1-r.png"])


def test_a_scan_with_a_word_for_mask_in_its_name_stays_a_scan():
    names = ["Liver seg 4.png", "GT/1.png", "segmentation study/2.png", "b.png"]
    assert pairs(folder_of(*names)) == {name: [] for name in names}


@pytest.mark.parametrize(
    ("mask", "option"),
    [("x/{}_tumour.png", "--mask_suffix='_tumour'"), ("drawn/x/{}.jpg", "--labels_dir 'drawn'")],
)
def test_if_nothing_pairs_the_message_gives_the_option_that_would(mask, option):
    for seed, name in enumerate("ab"):
        save(f"scans/x/{name}.png", picture(seed))
        save(f"scans/{mask.format(name)}", 255 * lesion())
    found = checked()
    assert [case.name for case in found.split.cases] == ["x/a.png", "x/b.png"]
    assert f"x/b.png and masks like {mask.format('b')}. To pair them, give {option}." in found.why_untrainable
    name, value, _ = option.split("'")
    assert len(checked(**{name.strip("-= "): value}).split.with_role("train")) == 2


def test_no_mask_means_unlabelled_an_empty_one_labelled_and_strays_are_named():
    for seed, name in enumerate("ab"):
        save(f"scans/{name}.png", picture(seed))
    for name, mask in {"b_mask": 0 * lesion(), "c_mask": lesion(), "outline": 255 * lesion()}.items():
        save(f"scans/{name}.png", mask)
    found = checked(holdout=0)
    assert {case.name: case.role for case in found.split.cases} == {"a.png": "hidden", "b.png": "train"}
    assert "fits no image" in found.inspection.skipped["c_mask.png"]
    assert "looks like a mask" in found.inspection.skipped["outline.png"]


def test_dicom_needs_no_extension_and_the_rest_is_skipped():
    for name in ("IM_0001", "b.DCM"):
        dicoms.write(f"scans/{name}", dicoms.ultrasound(picture()))
    for name, sample in {"DICOMDIR": "DICOMDIR", "SR_1": "test-SR.dcm"}.items():
        shutil.copy(get_testdata_file(sample, download=False), f"scans/{name}")
    folder = folder_of("notes.xml", "Thumbs.db", "._a.png", "out/.sonoswitch", "out/c.png")
    assert list(folder.images) == ["IM_0001", "b.DCM"]
    assert set(folder.skipped) == {"notes.xml", "Thumbs.db", "._a.png", "DICOMDIR", "SR_1"}


def test_links_are_followed_but_not_in_circles(tmp_path):
    folder_of("a.png")
    shutil.copytree("scans", "elsewhere")
    Path("scans/linked").symlink_to(tmp_path / "elsewhere")
    Path("scans/loop").symlink_to(tmp_path / "scans")
    assert list(open_folder("scans").images) == ["a.png", "linked/a.png"]


def test_a_mask_that_fits_two_images_is_refused_until_renamed():
    (problem,) = folder_of("a.png", "a.jpg", "a_mask.png").problems
    assert "a_mask.png: it fits a.jpg and a.png" in str(problem)
    Path("scans/a_mask.png").rename("scans/a.jpg_mask.png")
    assert pairs(open_folder("scans")) == {"a.jpg": ["a.jpg_mask.png"], "a.png": []}


FILES = ("images/\u00e9.png", "images/sub/a b.png", "drawn/1.png", "images/unlisted.png")


@pytest.mark.parametrize(
    "text",
    [
        "sub/a b.png\n\u00e9.png\n",
        "\ufeffsub\\a b.png\r\n\r\ne\u0301.png",
        ' "SUB/A B.PNG" \r./\u00e9.png\t\r',
        "images/sub/a b.png\n\u00e9.png\n\u00e9.png\n",
    ],
)
def test_lists_as_people_save_them_give_the_same_cases(text):
    folder = folder_of(*FILES, texts={"train.txt": text})
    assert (list(folder.listed), folder.problems) == ([FILES[1], FILES[0]], [])


@pytest.mark.parametrize(
    "text",
    [
        "image,mask,patient,split\nsub/a b.png,drawn/1.png,007,test\n\u00e9.png,,8,train\n",
        "\ufeffStudy 2;;;\r\n\r\nSplit;IMAGE;Mask;Patient\r\n"
        "Test;sub\\a b.png;drawn\\1.png;007\r\n;;;\r\n;e\u0301.png;;8",
        "image\tmask\tpatient\tsplit\tnote\n"
        '"images/sub/a b.png" \t drawn/1.png\t007\ttesting\tx,y\n\u00e9.png\t\t8',
    ],
)
def test_manifests_as_spreadsheets_save_them_give_the_same_cases(text):
    folder = folder_of(*FILES, texts={"manifest.csv": text})
    assert list(folder.listed.items()) == [(FILES[1], "test"), (FILES[0], "train")]
    assert folder.patients == {FILES[1]: "007", FILES[0]: "8"}
    assert pairs(folder) == {FILES[1]: ["drawn/1.png"], FILES[0]: [], FILES[3]: []}


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"train.txt": "0.png\n9.png"}, "train.txt: line 2: '9.png' is no image"),
        ({"train.txt": "0.png\n1.png", "val.txt": "1.png"}, "val.txt: line 1: 1.png is in train too"),
        ({"train.txt": "0.png".encode("utf-16")}, "not UTF-8"),
        ({"manifest.csv": "image,Patient ID\n0.png,4"}, "column `patient id` but no `patient`"),
        ({"manifest.csv": "image,split\n0.png,holdout"}, "line 2: the split is 'holdout'"),
        ({"manifest.csv": "file,mask\n0.png,1.png"}, "needs a header row"),
    ],
)
def test_faulty_lists_are_named(texts, message):
    (problem,) = folder_of("0.png", "1.png", texts=texts).problems
    assert message in str(problem)
