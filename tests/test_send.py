"""Sending results: to Orthanc by both protocols, to DCMTK, and to a PACS that misbehaves."""

import io
import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid
from pynetdicom import AE, evt

from sonoswitch import api
from sonoswitch.scripts.pacs import archive
from tests import dicoms
from tests.helpers import PHANTOM, audit, decide, free_port, records, save
from tests.known_model import with_review, withholding_all
from tests.peers import Orthanc, dcmtk, is_listening, scripted_web, wait_until
from tests.test_dicom_results import errors
from tests.test_results import BOX, patient, uids

RESULT_CLASSES = [uid.SecondaryCaptureImageStorage, uid.ComprehensiveSRStorage, uid.SegmentationStorage]


def send(pacs, **options):
    return api.run("send", **{"results_dir": "out", "pacs": pacs, "retry_seconds": 0} | options)


@pytest.fixture
def accepted(infer):
    dicoms.write("in/IM_1", patient("A"))
    infer()
    return decide("accepted")


@pytest.fixture
def waits(monkeypatch):
    """The pauses between attempts, which are skipped."""
    monkeypatch.setattr(archive, "sleep", (pauses := []).append)
    return pauses


@contextmanager
def scripted_pacs(answer, classes=RESULT_CLASSES):
    """Yield its address, and the modality of each object that `answer` gave a success."""

    def store(event):
        if (status := answer(event)) == 0:
            stored.append(event.dataset.Modality)
        return status

    stored, entity = [], AE("PACS")
    for sop_class in classes:
        entity.add_supported_context(sop_class)
    server = entity.start_server(("127.0.0.1", 0), block=False, evt_handlers=[(evt.EVT_C_STORE, store)])
    yield f"dicom://PACS@127.0.0.1:{server.server_address[1]}", stored
    server.shutdown()


@pytest.mark.parametrize("protocol", ["dimse", "web"])
def test_only_what_the_rule_allows_goes_and_it_goes_once(infer, trained, orthanc, protocol):
    model = with_review(
        Path(shutil.copytree(trained / "model", "run/model")).parent, min_confidence=0, familiarity=None
    )
    at_edge = PHANTOM.copy()
    at_edge[:40, :50] = 20
    for name, pixels in {
        "accepted": PHANTOM,
        "flagged": at_edge,
        "pending": PHANTOM,
        "rejected": PHANTOM,
    }.items():
        dicoms.write(f"in/{name}", patient(name, np.maximum(pixels, 20)))
    infer(model=model)
    shutil.rmtree("in")
    dicoms.write("in/withheld", patient("withheld"))
    assert [(row["review"], row["outcome"]) for row in infer(model=withholding_all(model, "wary"))] == [
        *[("", "found"), ("edge", "found"), ("", "found"), ("", "found"), ("", "withheld")]
    ]
    known = {record.input: record for record in records()}
    approved = set(decide("accepted", known["accepted"]).objects.values())
    decide("rejected", known["rejected"])
    before = orthanc.receipts()
    send(orthanc.addresses[protocol])
    assert orthanc.instances().keys() == approved != set()
    for _ in range(2):
        send(orthanc.addresses[protocol], unreviewed=True)
    assert orthanc.receipts() - before == dict.fromkeys([*approved, *known["pending"].objects.values()], 1)


def test_a_correction_names_the_report_that_it_replaces_and_the_trail_says_who_and_when(
    infer, orthanc, caplog
):
    def from_pacs(record, kind):
        return orthanc.ask(f"/instances/{orthanc.instances()[record.objects[kind]]}/file").content

    dicoms.write("in/IM_1", patient("A"))
    infer()
    first = decide("accepted")
    send(orthanc.address)
    decide("corrected", masks={0: BOX[::-1]})
    second = decide("corrected", masks={0: BOX}, person="Reviewer B")
    Path("out/dicom/IM_1_overlay.dcm").unlink()
    send(orthanc.address)
    Path("report").write_bytes(from_pacs(second, "sr"))
    report = pydicom.dcmread("report")
    (series,) = report.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert [
        (own.ReferencedSOPClassUID, own.ReferencedSOPInstanceUID) for own in series.ReferencedSOPSequence
    ] == [(uid.ComprehensiveSRStorage, first.objects["sr"])]
    assert (report.VerificationFlag, errors("report")) == ("VERIFIED", [])
    assert (len(orthanc.instances()), len(orthanc.ask("/series").json())) == (6, 3)
    shown = orthanc.ask(f"/instances/{orthanc.instances()[second.objects['overlay']]}/preview").content
    np.testing.assert_array_equal(
        Image.open(io.BytesIO(shown)), pydicom.dcmread("out/dicom/IM_1_overlay.dcm").pixel_array
    )
    caplog.set_level("INFO", "sonoswitch")
    api.run("status", results_dir="out", accession="7")
    assert re.search(
        rf"\dZ +{second.scan_id} +sent +Reviewer B +{re.escape(second.model)} +sr {report.SOPInstanceUID}",
        caplog.text,
    )
    decide("rejected")
    send(orthanc.address)
    assert "rejected after they were sent. Remove them there:\n  IM_1" in caplog.text


def test_a_decision_that_comes_while_a_report_is_under_way_holds(accepted):
    def answer(event):
        if event.dataset.Modality == "SR":
            reports.append(event.dataset)
            if len(reports) == 1:
                decide("corrected", masks={0: BOX})
            else:
                decide("rejected")
        return 0

    reports = []
    with scripted_pacs(answer) as (address, stored):
        send(address)
    assert stored == ["OT", "SR", "OT", "SR"]
    (cited,) = reports[1].PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert cited.ReferencedSOPInstanceUID == reports[0].SOPInstanceUID


def test_dcmtk_gets_an_edit_on_disk_and_not_the_result_that_was_signed(accepted):
    save("out/masks/IM_1_mask.png", 255 * BOX)
    Path("pacs").mkdir()
    with subprocess.Popen([dcmtk("storescp"), "-od", "pacs", str(port := free_port())]) as pacs:
        try:
            wait_until(lambda: is_listening(port))
            send(f"dicom://ANY@127.0.0.1:{port}")
        finally:
            pacs.kill()
    stored = {pydicom.dcmread(path).SOPInstanceUID for path in Path("pacs").iterdir()}
    assert (stored, stored & set(accepted.objects.values())) == (uids(), set())


def test_a_pacs_that_takes_no_seg_gets_the_rest_and_the_seg_once_it_does(accepted, waits):
    with scripted_pacs(lambda _: 0, RESULT_CLASSES[:2]) as (address, stored):
        for _ in range(2):
            with pytest.raises(api.UserError, match="1 x seg: it takes no Segmentation Storage"):
                send(address, retry_seconds=30)
        send(address, objects="overlay,sr")
    assert (stored, waits) == (["OT", "SR"], [])
    assert [event for _, event, _ in audit()[2:]] == ["sent", "sent", "refused"]
    answers = iter([0, 0xC000, 0, 0])
    with scripted_pacs(lambda _: next(answers)) as (address, stored):
        with pytest.raises(api.UserError, match="sr: status 0xC000"):
            send(address)
        send(address)
    assert stored == ["OT", "SEG", "SR"]


def test_an_outage_is_tried_again_ever_more_slowly_and_is_no_refusal(accepted, waits):
    with pytest.raises(api.UserError, match="out of service: nothing answers"):
        send(f"dicom://PACS@127.0.0.1:{free_port()}", retry_seconds=20)
    assert waits == [1, 2, 4, 8, 5]
    answers = iter([0xA700, 0xA700, 0, 0, 0])
    with scripted_pacs(lambda _: next(answers)) as (address, stored):
        send(address, retry_seconds=20)
    assert (sorted(stored), [event for _, event, _ in audit()[2:]]) == (["OT", "SEG", "SR"], ["sent"] * 3)


def test_an_object_that_makes_the_pacs_hang_up_holds_up_no_other(accepted, waits):
    with (
        scripted_pacs(lambda event: event.dataset.Modality == "OT" and (event.assoc.abort() or 1)) as (
            address,
            stored,
        ),
        pytest.raises(api.UserError, match="broke off"),
    ):
        send(address, retry_seconds=1)
    assert stored == ["SR", "SEG"]


def test_a_wrong_title_or_password_stops_at_once_and_the_right_one_comes_from_the_environment(
    accepted, waits, monkeypatch
):
    with Orthanc("pacs", AuthenticationEnabled=True, RegisteredUsers={"node": "secret"}) as pacs:
        with pytest.raises(api.UserError, match=r"rejects SONOSWITCH \(Called AE title not recognised"):
            send(pacs.address.replace("ORTHANC", "OTHER"), retry_seconds=30)
        with pytest.raises(api.UserError, match=r"HTTP 401\. Check SONOSWITCH_PACS_USER"):
            send(pacs.addresses["web"], retry_seconds=30)
        monkeypatch.setenv("SONOSWITCH_PACS_USER", "node")
        monkeypatch.setenv("SONOSWITCH_PACS_PASSWORD", "secret")
        with pytest.raises(api.UserError, match="DICOMweb's root"):
            send(pacs.url, retry_seconds=30)
        send(pacs.addresses["web"])
        assert (pacs.instances().keys(), waits) == (uids(), [])


def test_stow_counts_as_sent_only_what_the_reply_says_is_stored(accepted):
    def failed(reason):
        return json.dumps(
            {"00081198": {"vr": "SQ", "Value": [{"00081197": {"vr": "US", "Value": [reason]}}]}}
        )

    for (status, kind, body), cause in [
        ((202, "application/dicom+json; charset=utf-8", failed(0x0122)), "seg: status 0x0122"),
        ((409, "application/dicom+json", failed(0xA700)), "out of resources"),
        ((503, "text/plain", ""), "out of service: it answers HTTP 503"),
        ((200, "text/html", "<p>Sign in"), "a web page"),
        ((307, "text/plain", ""), "redirects"),
    ]:
        reply = status, {"Content-Type": kind, "Location": "/elsewhere"}, body
        with scripted_web(lambda _, reply=reply: reply) as address, pytest.raises(api.UserError, match=cause):
            send(address)
    assert "sent" not in [event for _, event, _ in audit()]


@pytest.mark.parametrize(
    "address",
    [
        None,
        "127.0.0.1:1",
        "dicom://127.0.0.1:1",
        "dicom://A@127.0.0.1",
        "dicom://A@127.0.0.1:x",
        "http://a:secret@127.0.0.1:1",
    ],
)
def test_a_wrong_address_is_refused_and_not_repeated(address):
    with pytest.raises(api.UserError, match=r"--pacs (needs dicom://|must hold no credentials)") as error:
        send(address)
    assert "secret" not in str(error.value)
