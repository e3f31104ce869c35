"""Each tool's export gives the classes that the tool shows, and no label passes for what it is not."""

import base64
import io
import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
from PIL import Image

from sonoswitch import api
from sonoswitch.scripts.dataset.typos import likely_typos
from sonoswitch.scripts.formats.masks import PALETTE
from sonoswitch.scripts.reports.overlays import overlay_uri
from tests import dicoms, exports
from tests.exports import COLUMNS, ROWS, WRITERS, filled
from tests.helpers import checked, outlines, picture, read_rows, save, texture

GLAND, NODULE = ("thyroid", 4, 2, 30, 20), ("nodule", 10, 6, 15, 10)
CORNER = ("__ignore__", 32, 14, 38, 22)
NUMBERS = {"_background_": 0, "cyst": 1, "nodule": 2, "thyroid": 3, "__ignore__": -1}


def write(files, change=str.encode):
    save("scans/a.png", picture())
    for name, text in files.items():
        Path("scans", name).parent.mkdir(exist_ok=True)
        Path("scans", name).write_bytes(change(text))


def read(**options):
    return outlines(**options)["a.png"][0]


def topmost(boxes):
    """Each pixel's class, from the last box that holds its centre."""

    def number(row, column):
        over = [box[0] for box in boxes if box[1] <= column < box[3] and box[2] <= row < box[4]]
        return NUMBERS[over[-1]] if over else 0

    return np.array([[number(row, column) for column in range(COLUMNS)] for row in range(ROWS)])


def random_boxes(rng):
    boxes = []
    for label in rng.choice(list(NUMBERS), 7).tolist():
        _, left, top, right, bottom = boxes[-1] if boxes and rng.random() < 0.4 else ("", 0, 0, COLUMNS, ROWS)
        (x1, x2), (y1, y2) = (
            np.sort(rng.choice(np.arange(low, high + 1), 2, replace=False)).tolist()
            for low, high in ((left, right), (top, bottom))
        )
        boxes.append((label, x1, y1, x2, y2))
    return boxes


@pytest.mark.parametrize("writer", WRITERS)
def test_random_nested_overlapping_and_ignored_shapes_read_back(writer):
    refused = 0
    for seed in range(15):
        boxes = random_boxes(np.random.default_rng(seed))
        write(writer(boxes))
        expected = topmost(boxes)
        if {NUMBERS[box[0]] for box in boxes} - {0, -1} <= set(expected.ravel()):
            np.testing.assert_array_equal(read(classes="cyst,nodule,thyroid"), expected)
        else:
            refused += 1
            with pytest.raises(api.UserError, match="wholly covered"):
                read(classes="cyst,nodule,thyroid")
    assert 0 < refused < 8


@pytest.mark.parametrize("kind", ["numbers", "palette", "greys", "nifti", "nnunet", "cvat"])
def test_random_masks_read_back_with_each_formats_ignore_label(kind):
    colours, options = np.uint8([(0, 0, 0), (9, 9, 200), (200, 0, 0), (0, 99, 0), (224, 224, 192)]), {}
    for seed in range(4):
        expected = topmost([*random_boxes(np.random.default_rng(seed)), NODULE, CORNER])
        expected[[0, -1]] = 0
        values, files = expected.astype(np.uint8), {}
        if kind == "palette":
            values = Image.fromarray(values)
            values.putpalette(colours[np.minimum(np.arange(256), 4)].tobytes())
        elif kind == "greys":
            values, options = (
                np.uint8([0, 60, 255, 180, 120])[expected],
                {"classes": "a=60,b=255,c=180,ignore=120"},
            )
        elif kind == "nnunet":
            labels = {"clear": 0, "cyst": 1, "nodule": 2, "thyroid": 3, "ignore": 4}
            values, files = np.minimum(values, 4), {"dataset.json": json.dumps({"labels": labels})}
        elif kind == "cvat":
            colours[-1] = 90, 0, 90
            lines = [f"{name}:{r},{g},{b}::" for name, (r, g, b) in zip(NUMBERS, colours, strict=True)]
            values, files = colours[expected], {"labelmap.txt": "\n".join(["# label:color_rgb::", *lines])}
        write(files)
        if kind == "nifti":
            nibabel.save(nibabel.Nifti1Image(expected.T.astype(np.int16), np.eye(4)), "scans/a_mask.nii")
        else:
            save("scans/a_mask.png", values)
        np.testing.assert_array_equal(read(**options), expected)


@pytest.mark.parametrize("writer", WRITERS)
def test_an_export_saved_again_reads_the_same_or_names_the_cause(writer):
    boxes = [("Drüse", *GLAND[1:]), NODULE, CORNER]
    expected = filled(GLAND) + filled(NODULE) - filled(CORNER).astype(int)
    for change in (
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("a.png", "A.PNG").replace("__ignore__", "Ignore").encode(),
    ):
        write(writer(boxes), change)
        np.testing.assert_array_equal(read(classes="DRÜSE,nodule"), expected)
    write(writer(boxes), lambda text: text.encode("cp1252"))
    with pytest.raises(api.UserError, match=r"(?i)utf-8|not well-formed"):
        read()


def test_label_studio_turns_a_rectangle_about_its_corner_and_may_give_the_label_apart():
    box = {"x": 50, "y": 25, "width": 25, "height": 12.5, "rotation": 90}
    oval = {"x": 80, "y": 50, "radiusX": 15, "radiusY": 37.5, "ellipselabels": ["oval"]}
    results = [{"id": "r", "value": box}, {"id": "r", "value": {"labels": ["box"]}}, {"value": oval}]
    write({"p.json": json.dumps([{"data": {"image": "a.png"}, "annotations": [{"result": results}]}])})
    rows, columns = np.indices((ROWS, COLUMNS)) + 0.5
    inside = ((columns - 32) / 6) ** 2 + ((rows - 12) / 9) ** 2 < 1
    np.testing.assert_array_equal(read(), filled(("", 17, 6, 20, 16)) + 2 * inside)


@pytest.mark.parametrize("counts", ["0", "dh3n0R2", "0P", "é", [5, -5, 960]])
def test_runs_that_do_not_fill_their_image_are_refused(counts):
    ((name, text),) = exports.coco([GLAND]).items()
    content = json.loads(text)
    content["annotations"][0]["segmentation"] = {"size": [ROWS, COLUMNS], "counts": counts}
    write({name: json.dumps(content)})
    with pytest.raises(api.UserError, match=r"(?i)run-length|RLE"):
        read()


def test_an_empty_yolo_file_is_a_normal_scan_only_beside_polygons():
    save("scans/b.png", picture(1))
    write({"labels/a.txt": "0 0.5 0.5 0.2 0.2", "labels/b.txt": ""})
    assert outlines() == {}
    assert "bounding box" in checked().inspection.skipped["labels/a.txt"]
    write({"labels/a.txt": exports.yolo([GLAND])["labels/a.txt"]})
    assert {name: own[0].sum() for name, own in outlines().items()} == {"a.png": 26 * 18, "b.png": 0}
    write({"labels/b.txt": "0 4 2 30 2 30 20"})
    with pytest.raises(api.UserError, match=r"b\.txt: line 1 is not x y pairs from 0 to 1"):
        read()


def test_where_files_and_segments_have_no_order_the_smaller_lies_on_top():
    source = dicoms.ultrasound(picture())
    dicoms.write("scans/a.dcm", source)
    for box in (NODULE, GLAND):
        dicoms.write(f"scans/{box[0]}.dcm", dicoms.segmentation(source, filled(box), [box[0]]))
    np.testing.assert_array_equal(outlines()["a.dcm"][0], 2 * filled(GLAND) - filled(NODULE))


def test_white_is_ignored_beside_class_numbers_unless_most_masks_have_it_alone():
    for seed, mask in enumerate([filled(GLAND) + 255 * filled(CORNER), filled(GLAND), 255 * filled(CORNER)]):
        save(f"scans/{seed}.png", picture(seed))
        save(f"scans/{seed}_mask.png", mask)
    np.testing.assert_array_equal(outlines()["2.png"][0], -filled(CORNER).astype(int))
    save("scans/1_mask.png", 255 * filled(GLAND))
    with pytest.raises(api.UserError, match=r"255 stands alone in 1_mask\.png"):
        outlines()
    np.testing.assert_array_equal(outlines(classes="lesion=1+255")["2.png"][0], filled(CORNER))


@pytest.mark.parametrize("mask", [1 - filled(GLAND), 1 + filled(GLAND)])
def test_a_mask_whose_ground_is_a_class_is_refused(mask):
    write({})
    save("scans/a_mask.png", mask)
    with pytest.raises(api.UserError, match=r"a_mask\.png: the mask's ground is 1"):
        read()
    np.testing.assert_array_equal(read(classes="background=1,lesion=2"), mask == 2)


def test_a_typo_is_refused_with_its_file_and_the_likely_word():
    for seed in range(6):
        save(f"scans/{seed}.png", texture(seed, (ROWS, COLUMNS)))
        text = exports.labelme([("lesoin" if seed == 4 else "Lesion", *GLAND[1:])])["a.json"]
        Path(f"scans/{seed}.json").write_text(text)
    (problem,) = checked().inspection.problems
    assert "4.json: its label 'lesoin' looks like a typo for 'lesion'" in str(problem)
    assert outlines(classes="lesion,lesoin")["4.png"][0].max() == 2


def test_typos_are_told_from_classes_with_like_names():
    typos = {"thryoid": "thyroid", "cysts": "cyst", "left_lobe": "left lobe", "cyst2": "cyst"}
    typos |= {"backgroud": "background"}
    real = ["thyroid", "cyst", "left lobe", "hypoechoic", "lv", "birads 4a", "kidney_l"]
    rare = ["parathyroid", "right lobe", "hyperechoic", "la", "birads 4b", "birads 3a", "kidney_r"]
    counts = dict.fromkeys(real, 20) | dict.fromkeys(rare, 3) | dict.fromkeys(typos, 1)
    assert likely_typos(counts, ()) == typos


def test_the_picture_of_a_class_inside_another_shows_its_own_colour():
    uri = overlay_uri(np.zeros((ROWS, COLUMNS)), 2 * filled(GLAND) - filled(NODULE))
    drawn = np.asarray(Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2])))).astype(int)
    assert abs(drawn[8 * 8, 10 * 8] - PALETTE[1]).max() < 60


def test_check_shows_the_classes_first(caplog):
    caplog.set_level("INFO", "sonoswitch")
    write(exports.labelme([GLAND, NODULE, CORNER]))
    output = api.run("check", dataset_dir="scans")
    (row,) = read_rows(output / "cases.csv")
    assert (row["classes"], row["foreground_px"]) == ("nodule=20;thyroid=448", "468")
    lines = ["Classes:", "nodule: 20 px in 1 file", "thyroid: 448 px in 1 file", "(ignored): 48 px in 1 file"]
    assert caplog.messages[0] == "\n  ".join(lines)
    page = (output / "report.html").read_text()
    assert page.index("thyroid") < page.index("448") < page.index("Patient")
