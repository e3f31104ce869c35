"""What a person decides reaches the masks, the tables, the audit trail and the DICOM results, and stays."""

import getpass
import shutil
from contextlib import closing
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest

from sonoswitch import api
from sonoswitch.scripts.errors import FileError, StaleError
from sonoswitch.scripts.formats.masks import is_unedited
from sonoswitch.scripts.results.folder import ResultsFolder
from sonoswitch.scripts.results.inputs import open_input
from sonoswitch.scripts.results.tables import write_tables
from tests import dicoms
from tests.helpers import PHANTOM, audit, decide, read_png, read_rows, records, save
from tests.known_model import withholding_all
from tests.test_dicom_results import errors, planes
from tests.test_results import BOX, patient, uids

REPORT = "out/dicom/IM_1_sr.dcm"


def files():
    return {path: path.read_bytes() for kind in ("masks", "dicom") for path in Path("out", kind).rglob("*.*")}


def test_an_accepted_result_is_verified_by_name_and_outlasts_a_new_model(infer, other_model):
    dicoms.write("in/IM_1", patient("A"))
    (first,), before = infer(), uids()
    decide("accepted", person="=Reviewer Ä")
    report, signed = pydicom.dcmread(REPORT), files()
    assert (report.VerificationFlag, report.PreliminaryFlag) == ("VERIFIED", "FINAL")
    assert report.VerifyingObserverSequence[0].VerifyingObserverName.family_name.strip() == "Reviewer Ä"
    assert errors(REPORT) == []
    assert uids().isdisjoint(before)
    assert infer(model=other_model, redo=True) == [
        first | {"decision": "accepted", "reviewer": "'=Reviewer Ä"}
    ]
    assert files() == signed
    assert audit()[-1] == (first["scan_id"], "accepted", "=Reviewer Ä")


def test_a_correction_of_one_frame_is_an_outline_and_can_be_undone(infer):
    dicoms.write("in/IM_1", source := patient("A", np.stack([PHANTOM, PHANTOM[::-1]])))
    rows, before = infer(), uids()
    masks = [Path("out", row["mask"]) for row in rows]
    own = [path.read_bytes() for path in masks]
    decide("corrected", masks={1: BOX[::-1]})
    assert decide("corrected", masks={1: BOX}).frames[1].area_mm2 == pytest.approx(200 * 0.06)
    np.testing.assert_array_equal(planes("out/dicom/IM_1_seg.dcm", source, 2), [read_png(masks[0]), BOX])
    assert [is_unedited(path) for path in masks] == [True, False]
    assert {(row["decision"], row["reviewer"]) for row in infer()} == {("corrected", "Reviewer A")}
    decide("pending")
    assert ([path.read_bytes() for path in masks], uids(), infer()) == (own, before, rows)


@pytest.mark.parametrize("is_archived", [False, True])
def test_a_volume_is_corrected_on_its_own_grid(infer, is_archived):
    Path("in").mkdir()
    nibabel.save(
        nibabel.Nifti1Image(np.stack([PHANTOM] * 2).T, affine := np.diag([0.2, 0.3, 2, 1])), "in/a.nii"
    )
    rows = infer()
    if is_archived:
        Path("in/a.nii").unlink()
    decide("corrected", masks={1: BOX})
    mask = nibabel.load(Path("out", rows[0]["mask"]))
    np.testing.assert_array_equal(mask.get_fdata()[..., 1].T, BOX)
    np.testing.assert_allclose(mask.affine, affine)
    assert [row["area_px"] for row in infer()] == [rows[0]["area_px"], "200"]
    assert decide("pending").frames[1].area_px == int(rows[1]["area_px"])


@pytest.mark.parametrize(("pixels", "outcome"), [(PHANTOM, "found"), (0 * PHANTOM + 200, "none")])
def test_a_withheld_result_has_dicom_objects_only_while_it_is_accepted(infer, trained, pixels, outcome):
    dicoms.write("in/IM_1", patient("A", pixels))
    assert (infer(model=withholding_all(trained, "wary"))[0]["outcome"], uids()) == ("withheld", set())
    assert (decide("accepted").outcome, bool(uids())) == (outcome, True)
    assert (decide("pending").outcome, uids()) == ("withheld", set())


def test_a_rejected_result_has_no_dicom_objects_and_stays_rejected(infer):
    dicoms.write("in/IM_1", patient("A"))
    infer()
    decide("rejected")
    assert (infer(redo=True)[0]["decision"], uids()) == ("rejected", set())
    assert {row["decision"] for row in read_rows("out/lesions.csv")} == {"rejected"}


def test_an_edit_on_disk_ends_a_signature_but_saving_the_same_pixels_does_not(infer):
    dicoms.write("in/IM_1", patient("A"))
    mask = Path("out", infer()[0]["mask"])
    decide("accepted")
    signed = uids()
    save(mask, 255 * read_png(mask))
    assert (infer()[0]["reviewer"], uids()) == ("Reviewer A", signed)
    save(mask, 255 * BOX)
    assert [(row["decision"], row["reviewer"]) for row in infer()] == [("corrected", getpass.getuser())]
    assert b"Reviewer A" not in Path(REPORT).read_bytes()
    assert (decide("pending").decision, read_png(mask).sum()) == ("corrected", 255 * 200)


@pytest.mark.parametrize("change", ["edit", "model", "decision"])
def test_a_decision_on_what_has_changed_since_is_refused(infer, other_model, change):
    dicoms.write("in/IM_1", patient("A"))
    mask, seen = Path("out", infer()[0]["mask"]), records()[0].revision
    {
        "edit": lambda: save(mask, 255 * BOX),
        "model": lambda: infer(model=other_model),
        "decision": lambda: decide("rejected", person="Reviewer B"),
    }[change]()
    before = files(), records(), audit()
    with pytest.raises(StaleError, match="IM_1 has changed"):
        decide("corrected", seen=seen, masks={0: 0 * BOX})
    assert (files(), records(), audit()) == before


def test_a_wrong_decision_is_refused_by_its_cause(infer):
    save("in/a.png", PHANTOM)
    infer()
    before = files(), records()
    for decision, options, cause in [
        ("approved", {}, "no decision 'approved'"),
        ("accepted", {"person": " "}, "reviewer's name"),
        ("accepted", {"masks": {0: BOX}}, "Only a correction"),
        ("corrected", {"masks": {1: BOX}}, "no frame 1"),
        ("corrected", {"masks": {0: BOX.T}}, r"shape \(120, 160\)"),
        ("corrected", {"masks": {0: 255 * BOX}}, "from 0 to 1"),
    ]:
        with pytest.raises(api.UserError, match=cause):
            decide(decision, **options)
    assert (files(), records()) == before
    with pytest.raises(api.UserError, match=r"in has no index\.sqlite"):
        ResultsFolder.open(Path("in"))


def test_the_index_alone_gives_the_tables_and_the_way_to_each_scan(infer):
    for name in ("a.png", "copy.png"):
        save(f"in/{name}", PHANTOM)
    for name in ("broken.png", "notes.txt"):
        Path("in", name).write_text("text")
    with pytest.raises(api.UserError, match="broken"):
        infer()
    rows, record = read_rows("out/results.csv"), decide("accepted")
    with closing(ResultsFolder.open(Path("out"))) as results:
        np.testing.assert_allclose(next(open_input(results.index, record).frames()), PHANTOM / 255, atol=1e-6)
        save("in/a.png", PHANTOM[::-1])
        with pytest.raises(FileError, match="another scan"):
            open_input(results.index, record)
        shutil.rmtree("in")
        with pytest.raises(FileError, match="no longer in the input folder"):
            open_input(results.index, record)
        write_tables(results)
    assert [row["status"] for row in rows] == ["ok", "failed", "skipped", "skipped"]
    assert read_rows("out/results.csv") == [
        rows[0] | {"decision": "accepted", "reviewer": "Reviewer A"},
        *rows[1:],
    ]
