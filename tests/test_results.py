"""One result for each scan, whatever happens to its name, its file and its mask."""

import getpass
import os
import shutil
import sqlite3
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import highdicom
import nibabel
import numpy as np
import pydicom
import pytest
import torch
from PIL import Image

from sonoswitch import api
from sonoswitch.scripts.errors import FileError
from sonoswitch.scripts.formats.masks import PALETTE
from sonoswitch.scripts.model.export import AsNetwork
from sonoswitch.scripts.results.corrections import read_correction
from sonoswitch.scripts.results.index import Index
from sonoswitch.scripts.results.records import Event
from tests import dicoms
from tests.helpers import (
    PHANTOM,
    SHORT_FORM,
    audit,
    command,
    flags,
    lesion,
    outlines,
    picture,
    program,
    read_png,
    read_rows,
    save,
)
from tests.test_dicom_results import errors, planes

BOX = np.pad(np.ones((10, 20), dtype=np.uint8), [(5, 105), (5, 135)])


def patient(name, pixels=PHANTOM, x_cm=0.02):
    regions = [dicoms.region(0, 0, 159, 119, x_cm=x_cm)]
    return dicoms.ultrasound(pixels, PatientID=name, AccessionNumber="7", SequenceOfUltrasoundRegions=regions)


def uids(folder="out"):
    return {pydicom.dcmread(path).SOPInstanceUID for path in Path(folder, "dicom").rglob("*.dcm")}


@pytest.mark.parametrize("dicom", [True, False])
def test_a_reused_name_keeps_both_patients_results_apart(infer, dicom):
    first, second = patient("A"), patient("B", x_cm=0.05)
    dicoms.write("in/IM_1", first)
    save(Path("out", infer()[0]["mask"]), 255 * BOX)
    dicoms.write("in/IM_1", second)
    earlier, later = infer(dicom=dicom)
    assert [(row["patient_id"], row["decision"]) for row in (earlier, later)] == [
        ("A", "corrected"),
        ("B", "pending"),
    ]
    assert (float(earlier["area_mm2"]), later["mask"]) == (pytest.approx(200 * 0.06), "masks/IM_1_mask.png")
    assert earlier["study_uid"] == first.StudyInstanceUID
    np.testing.assert_array_equal(read_png(Path("out", earlier["mask"])), 255 * BOX)
    owners = {str(path): pydicom.dcmread(path).PatientID for path in Path("out/dicom").rglob("*_s*.dcm")}
    places = {"IM_1": "B", f"earlier/{earlier['scan_id']}/IM_1": "A"} if dicom else {}
    assert owners == {
        f"out/dicom/{place}_{kind}.dcm": own for place, own in places.items() for kind in ("seg", "sr")
    }


def test_a_moved_linked_or_saved_again_scan_is_one_result_and_its_correction_follows(infer):
    save("in/a.png", PHANTOM)
    save(Path("out", infer()[0]["mask"]), 255 * BOX)
    Path("in/day").mkdir()
    Path("in/a.png").rename("in/day/a.png")
    Path("in/link.png").symlink_to("day/a.png")
    save("in/same.bmp", PHANTOM)
    moved, *copies = infer()
    assert (moved["mask"], moved["area_px"]) == ("masks/day/a.png_mask.png", "200")
    assert [(row["status"], row["scan_id"]) for row in copies] == [("skipped", moved["scan_id"])] * 2
    assert [row["area_px"] for row in read_rows("out/lesions.csv")] == ["200"]
    assert audit() == [
        (moved["scan_id"], *event)
        for event in [("segmented", ""), ("corrected", getpass.getuser()), ("moved", "")]
    ]


@pytest.mark.parametrize("is_archived", [False, True])
@pytest.mark.parametrize("edit", [BOX, 0 * BOX])
def test_dicom_results_follow_an_edit(infer, edit, is_archived):
    path = dicoms.write("in/IM_1", source := patient("A"))
    mask, before = Path("out", infer()[0]["mask"]), uids()
    save(mask, 255 * edit)
    if is_archived:
        path.unlink()
    (row,) = infer()
    assert (float(row["area_mm2"]), row["outcome"]) == (
        pytest.approx(0.06 * edit.sum()),
        "found" if edit.any() else "none",
    )
    np.testing.assert_array_equal(planes("out/dicom/IM_1_seg.dcm", source, 1)[0], edit)
    groups = highdicom.sr.srread("out/dicom/IM_1_sr.dcm").content.get_planar_roi_measurement_groups()
    assert [group.get_measurements()[0].value for group in groups] == [12] * edit.max()
    assert (
        pydicom.dcmread("out/dicom/IM_1_seg.dcm").SegmentSequence[0].SegmentAlgorithmType == "SEMIAUTOMATIC"
    )
    assert errors("out/dicom/IM_1_seg.dcm") == errors("out/dicom/IM_1_sr.dcm") == []
    assert uids().isdisjoint(before)


def test_an_edit_that_cannot_be_read_fails_once_by_name_and_takes_the_dicom_results_away(infer):
    dicoms.write("in/IM_1", patient("A"))
    mask = save(Path("out", infer()[0]["mask"]), 255 * lesion())
    with pytest.raises(api.UserError, match=r"IM_1: its edited mask is kept.*40x24 px"):
        infer()
    assert [(row["status"], row["area_px"], row["outcome"]) for row in infer(redo=True)] == [
        ("failed", "", "")
    ]
    assert not uids()
    save(mask, 255 * BOX)
    assert (infer()[0]["area_px"], len(uids())) == ("200", 3)


def test_an_archived_volumes_edit_is_measured_on_its_own_grid(infer):
    Path("in").mkdir()
    nibabel.save(
        nibabel.Nifti1Image(np.stack([PHANTOM] * 2).T, affine := np.diag([0.2, 0.3, 2, 1])), "in/a.nii"
    )
    mask = Path("out", infer()[0]["mask"])
    Path("in/a.nii").unlink()
    nibabel.save(nibabel.as_closest_canonical(nibabel.Nifti1Image(np.stack([0 * BOX, BOX]).T, affine)), mask)
    assert [float(row["area_mm2"]) for row in infer()] == pytest.approx([0, 12])


THREE = (lesion() + 2 * lesion()[::-1, ::-1]).astype(np.uint8)


@pytest.mark.parametrize(
    "saved",
    [
        Image.fromarray(THREE),
        Image.fromarray(PALETTE[THREE]),
        Image.fromarray(PALETTE[THREE]).quantize(3),
        Image.fromarray(np.dstack([PALETTE[np.maximum(THREE, 1)], 255 * (THREE > 0).astype(np.uint8)])),
    ],
    ids=["numbers", "rgb", "another palette", "erased"],
)
def test_a_three_class_edit_is_read_in_any_mode(saved):
    found = read_correction(save("a.png", saved), api.open_scan(picture()), ["background", "cyst", "mass"])
    np.testing.assert_array_equal(found, [THREE])


@pytest.mark.parametrize(
    "pixels", [255 * lesion(), 3 * lesion(), np.uint8([200, 0, 200]) * lesion()[..., None]]
)
def test_a_three_class_edit_that_names_no_class_is_refused(pixels):
    with pytest.raises(FileError, match="none of the model's classes"):
        read_correction(save("a.png", pixels), api.open_scan(picture()), ["background", "cyst", "mass"])


def test_a_lesion_erased_to_transparency_is_no_lesion_in_the_tables_or_in_training(infer):
    save("in/a.png", PHANTOM)
    mask = Path("out", infer()[0]["mask"])
    save(mask, np.dstack([0 * BOX] * 3 + [255 * (1 - read_png(mask))]))
    assert infer()[0]["area_px"] == "0"
    shutil.copy(mask, "in/a_mask.png")
    assert not outlines("in")["a.png"][0].any()


def test_other_content_gives_other_uids_and_the_same_gives_the_same(trained):
    model, source = api.load_model(trained), patient("A")
    result = model.examine(source)
    other = pydicom.dcmread(dicoms.write("copy", source))
    same = model.examine("copy")
    other.PixelData = np.where(BOX, PHANTOM | 1, PHANTOM).tobytes()
    one_pixel = replace(result, frames=[replace(result.frames[0], packed=type(result.frames[0].packed)(BOX))])
    found = [
        [item.SOPInstanceUID for item in own.to_dicom()]
        for own in (result, same, model.examine(other), one_pixel)
    ]
    assert found[0] == found[1]
    assert len({uid for own in found for uid in own}) == 9


@pytest.mark.parametrize(("name", "content"), [("results.csv", "mine"), ("day/a.json", '{"shapes": []}')])
def test_an_output_folder_with_the_users_own_files_is_refused_untouched(infer, name, content):
    save("in/a.png", PHANTOM)
    for folder in ("out", "runs/in-inference"):
        Path(folder, name).parent.mkdir(parents=True)
        Path(folder, name).write_text(content)
    before = sorted(Path("out").rglob("*"))
    with pytest.raises(api.UserError, match=f"files of yours, such as out/{name}"):
        infer()
    assert (sorted(Path("out").rglob("*")), Path("out", name).read_text()) == (before, content)
    infer(output_dir=None)
    assert Path("runs/in-inference-2/results.csv").exists()


def test_without_the_index_no_mask_is_overwritten_or_given_to_another_scan(infer):
    save("in/a.png", PHANTOM)
    save(Path("out", infer()[0]["mask"]), 255 * BOX)
    save("in/a.png", PHANTOM[::-1])
    Path("out/index.sqlite").unlink()
    assert infer()[0]["status"] == "ok"
    (kept,) = Path("out/set-aside").rglob("*.png")
    np.testing.assert_array_equal(read_png(kept), 255 * BOX)


def test_a_name_that_is_not_utf_8_is_kept(infer):
    save(os.fsdecode(b"in/m\xfcller.png"), PHANTOM)
    assert infer() == infer()
    assert [event for _, event, _ in audit()] == ["segmented"]


def test_the_audit_trail_only_grows(infer):
    save("in/a.png", PHANTOM)
    infer()
    with closing(sqlite3.connect("out/index.sqlite")) as index:
        for statement in ("DELETE FROM audit", "UPDATE audit SET person = 'x'"):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                index.execute(statement)


def test_a_path_an_array_and_a_dataset_give_the_result_that_inference_writes(infer, trained):
    model, cine = api.load_model(trained), np.stack([PHANTOM, 0 * PHANTOM])
    path = dicoms.write("in/cine", source := patient("A", cine))
    results = [model.examine(api.open_scan(given)) for given in (path, source, cine)]
    assert sorted(Path().rglob("*")) == [Path("in"), path]
    rows = infer()
    for result in results:
        np.testing.assert_array_equal(result.masks, [read_png(Path("out", row["mask"])) for row in rows])
        assert [" ".join(frame.flags) for frame in result.frames] == [row["review"] for row in rows]
        assert result.outcome == "found"
    assert results[1].scan.id == rows[0]["scan_id"]
    assert results[1].frames[0].lesions[0].measures["area_mm2"] == float(
        read_rows("out/lesions.csv")[0]["area_mm2"]
    )
    assert {item.SOPInstanceUID for item in results[1].to_dicom()} == uids()
    with pytest.raises(api.UserError, match="has no StudyInstanceUID"):
        results[2].to_dicom()


def test_many_threads_get_one_threads_results_and_leave_the_process_as_it_was(trained):
    model, filters = api.load_model(trained), list(warnings.filters)
    paths = [save(f"{shift}.png", np.roll(PHANTOM, shift, 1)[: 100 + shift]) for shift in range(16)]
    with ThreadPoolExecutor(8) as pool:
        masks = list(pool.map(model.segment, paths * 4))
    for mask, path in zip(masks, paths * 4, strict=True):
        np.testing.assert_array_equal(mask, model.segment(path))
    assert (warnings.filters, torch.get_num_threads()) == (filters, 1)


def test_a_wrapped_network_still_raises_unfamiliar_or_says_that_it_cannot(trained):
    model, white = api.load_model(trained), 255 - picture() // 8
    assert "unfamiliar" in replace(model, network=AsNetwork(model.backend.outputs)).examine(white).flags
    with pytest.warns(UserWarning, match="`unfamiliar` is not judged"):
        replace(model, network=torch.nn.Sequential(model.network)).examine(white)


def test_the_lock_outlasts_a_commit_and_no_longer():
    with closing(Index(Path())) as index, closing(sqlite3.connect("index.sqlite", timeout=0)) as other:
        with index.locked():
            index.commit(Event("a", "moved"))
            with pytest.raises(sqlite3.OperationalError, match="locked"):
                other.execute("BEGIN IMMEDIATE")
        assert other.execute("SELECT event FROM audit").fetchall() == [("moved",)]


def test_an_amended_header_keeps_the_correction_and_gives_new_uids(infer):
    dicoms.write("in/IM_1", source := patient("A"))
    save(Path("out", infer()[0]["mask"]), 255 * BOX)
    infer()
    before, source.AccessionNumber, source.PatientName = uids(), "8", "Roe^Jane"
    dicoms.write("in/IM_1", source)
    assert [(row["accession"], row["area_px"]) for row in infer()] == [("8", "200")]
    assert pydicom.dcmread("out/dicom/IM_1_sr.dcm").PatientName == "Roe^Jane"
    assert uids().isdisjoint(before)


def test_a_copy_that_stalled_leaves_no_false_result(infer):
    whole = dicoms.write("in/IM_1", patient("A")).read_bytes()
    Path("in/IM_1").write_bytes(whole[:-4000] + bytes(4000))
    infer()
    stalled = uids()
    Path("in/IM_1").write_bytes(whole)
    assert len(infer()) == 1
    assert (len(uids()), uids() & stalled) == (3, set())


def test_only_other_pixels_are_a_correction(infer, other_model):
    save("in/a.png", PHANTOM)
    (first,) = infer()
    mask = Path("out", first["mask"])
    original = read_png(mask)
    for pixels, decision in ((original, "pending"), (BOX, "corrected"), (original, "pending")):
        save(mask, 255 * pixels)
        assert infer()[0]["decision"] == decision
    assert infer() == [first]
    assert int(infer(model=other_model)[0]["area_px"]) < original.sum()


def test_an_edit_keeps_its_classes_when_the_model_changes_the_same_night(infer, trained):
    path = Path(shutil.copytree(trained / "model", "other"), "configs/metadata.json")
    path.write_text(path.read_text().replace('"lesion"', '"cyst"').replace('"run_key": "', '"run_key": "2'))
    save("in/a.png", PHANTOM)
    save(Path("out", infer()[0]["mask"]), 255 * BOX)
    infer(model="other")
    assert [row["class_name"] for row in read_rows("out/lesions.csv")] == ["lesion"]


def test_deleting_an_archived_scans_mask_takes_its_dicom_results_away(infer):
    path = dicoms.write("in/IM_1", patient("A"))
    Path("out", infer()[0]["mask"]).unlink()
    path.unlink()
    assert (infer(), uids()) == ([], set())


def test_a_name_too_long_to_follow_stops_nothing(infer):
    path = save("in/a.png", PHANTOM)
    infer()
    path.rename(f"in/{'n' * 246}.png")
    save("in/b.png", picture())
    assert [row["status"] for row in infer()] == ["ok", "ok", "skipped"]


def test_a_locked_folder_and_an_unreadable_edit_fail_alone_and_lose_nothing(infer, other_model):
    save("in/a.png", PHANTOM)
    mask = save(Path("out", infer()[0]["mask"]), 255 * BOX)
    mask.chmod(0)
    Path("out/masks/x").mkdir(0o555)
    save("in/x/b.png", picture(1))
    save("in/y/c.png", picture(2))
    unprivileged = (
        [] if os.geteuid() else [program("setpriv"), "--bounding-set", "-dac_override,-dac_read_search"]
    )
    words = flags(dataset_dir="in", output_dir="out", model=other_model, settle_seconds=0)
    assert command(*unprivileged, *SHORT_FORM, "inference", *words).stderr.count("Permission denied") == 2
    assert [row["status"] for row in read_rows("out/results.csv")] == ["failed", "failed", "ok"]
    mask.chmod(0o644)
    Path("out/masks/x").chmod(0o755)
    assert [(row["status"], row["area_px"] == "200") for row in infer()[:2]] == [
        ("skipped", True),
        ("ok", False),
    ]
