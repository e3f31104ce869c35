"""A reviewer's decisions reach the results, and the approved ones the training folder."""

import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest

from sonoswitch import api
from tests import dicoms
from tests.helpers import PHANTOM, audit, checked, outlines, read_png, read_rows, save, texture
from tests.known_model import withholding_all
from tests.studios import RefusedError, packed, studio, unpacked

DRAWN = np.pad(np.ones((20, 30), np.uint8), ((10, 90), (40, 90)))
BRIGHT = np.maximum(PHANTOM, 150)


def write(name, pixels, patient, study):
    tags = {"PatientID": patient, "StudyInstanceUID": f"1.2.{study}", "AccessionNumber": f"A{study}"}
    tags["SequenceOfUltrasoundRegions"] = [dicoms.region(0, 0, 159, 119)]
    dicoms.write(name, dicoms.ultrasound(pixels, **tags))


def test_a_study_with_a_withheld_scan_comes_first_and_stays_together(infer, trained):
    write("in/3", PHANTOM, "P2", 2)
    infer(model=withholding_all(trained, "doubting"))
    Path("in/3").rename("3")
    write("in/1", PHANTOM[::-1], "P1", 1)
    write("in/2", BRIGHT, "P2", 2)
    infer()
    with studio(results_dir="out") as page:
        assert [item["name"] for item in page.get("results")] == ["3", "2", "1"]
        assert [item["name"] for item in page.get("results?search=a1")] == ["1"]
        key = page.get("results")[0]["key"]
        write("in/3", PHANTOM[:, ::-1], "P9", 9)
        with pytest.raises(RefusedError, match="holds another scan"):
            page.send("PUT", f"results/{key}", decision="accepted", person="Reviewer A", seen="")


def test_decisions_reach_the_tables_the_dicom_results_and_the_audit_trail(infer):
    for number, name in enumerate(["accepted", "corrected", "normal", "rejected"]):
        write(f"in/{name}", np.roll(PHANTOM, number, 1), "P1", 1)
    infer()
    with studio(results_dir="out") as page:
        shown = page.view("corrected", shelf="results")
        assert np.array_equal(
            unpacked(shown["drawing"], PHANTOM.shape), read_png("out/masks/corrected_mask.png")
        )
        page.decide("accepted", "accepted")
        page.decide("rejected", "rejected")
        page.decide("normal", "corrected", is_normal=True)
        page.decide("corrected", "corrected", masks={0: packed(DRAWN)})
        (lesion,) = page.view("corrected", shelf="results")["drawing"]["lesions"]
        assert lesion["size"] == "6.0 \N{MULTIPLICATION SIGN} 6.0 mm"
        with pytest.raises(RefusedError, match="409"):
            page.decide("corrected", "accepted", seen=shown["revision"])
        with pytest.raises(RefusedError, match="reviewer's name"):
            page.decide("rejected", "accepted", person=" ")
    rows = read_rows("out/results.csv")
    assert [row["decision"] for row in rows] == ["accepted", "corrected", "corrected", "rejected"]
    assert (rows[1]["area_px"], rows[2]["outcome"]) == ("600", "none")
    assert pydicom.dcmread("out/dicom/corrected_sr.dcm").VerificationFlag == "VERIFIED"
    assert not Path("out/dicom/rejected_sr.dcm").exists()
    assert sum(person == "Reviewer A" for *_, person in audit()) == 4


def test_the_reviewer_is_told_what_is_left_and_what_has_no_result(infer):
    write("in/1", PHANTOM, "P1", 1)
    write("in/2", BRIGHT, "P1", 1)
    Path("in/broken.png").write_bytes(b"no picture")
    with pytest.raises(api.UserError, match=r"broken\.png"):
        infer()
    with studio(results_dir="out") as page:
        page.decide("1", "rejected")
        progress = page.get("results/progress")
    assert (progress["decided"], progress["failed"]) == ({"count": 1, "goal": 2}, 1)
    assert progress["failures"][0].startswith("broken.png: it is empty or not a picture")


def test_approved_results_are_trained_on_unless_their_patient_is_held_out(infer):
    write("scans/IM_1", texture(1, PHANTOM.shape), "HELD", 1)
    save("scans/IM_1_mask.png", DRAWN)
    Path("scans/test.txt").write_text("IM_1")
    write("in/IM_1", PHANTOM[::-1], "NEW", 2)
    write("in/IM_2", np.stack([BRIGHT, PHANTOM[:, ::-1], BRIGHT]), "OTHER", 3)
    write("in/IM_3", texture(2, PHANTOM.shape), "HELD", 4)
    for name in ("rejected", "waiting"):
        write(f"in/{name}", PHANTOM, name, 5)
    shutil.copy("in/IM_2", "scans/IM_2")
    infer()
    own = Path("scans/IM_1").read_bytes()
    with studio(dataset_dir="scans", results_dir="out") as page:
        page.decide("IM_1", "accepted")
        page.decide("IM_2", "corrected", masks={2: packed(DRAWN)})
        page.decide("IM_3", "accepted")
        page.decide("rejected", "rejected")
        assert [page.send("POST", "results/training") for _ in "12"] == [
            {"added": count, "failures": []} for count in (3, 0)
        ]
    renamed = f"IM_1-{api.open_scan('in/IM_1').id[:8]}"
    expected = {
        "IM_1": {0: DRAWN},
        renamed: {0: read_png("out/masks/IM_1_mask.png")},
        "IM_2": {1: read_png("out/masks/IM_2/frame00001_mask.png"), 2: DRAWN},
    }
    np.testing.assert_equal(outlines(), expected)
    splits = {case.name: case.split for case in checked().split.cases}
    assert splits == {"IM_1": "test", "IM_3": "test", renamed: "train", "IM_2": "train"}
    assert Path("scans/IM_1").read_bytes() == own
