"""The node, with DCMTK for its scanners and Orthanc for its PACS."""

import os
import shutil
import socket
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pynetdicom import AE, _config

from sonoswitch import api
from sonoswitch.scripts.pacs.inbox import CAPTURE_CLASSES, ULTRASOUND_CLASSES, Inbox, Limits
from sonoswitch.scripts.pacs.node import Node as Worker
from sonoswitch.scripts.pacs.receiver import Endpoint, Receiver
from sonoswitch.scripts.registry.lookup import RegistryOptions
from sonoswitch.scripts.registry.pyfunc import MODEL_FOLDER
from sonoswitch.scripts.results.folder import ResultsFolder
from tests import dicoms
from tests.helpers import PHANTOM, command, decide, free_port, program, read_rows, records, save
from tests.known_model import with_review
from tests.peers import Node, Orthanc, dcmtk, storescu, wait_until
from tests.test_results import BOX, patient, uids
from tests.trial import run_trial

SUCCESS = "Received Store Response (Success)"


@contextmanager
def receiving(*, tls=False, max_object_mb=10, min_free_mb=1):
    """A node's receiver alone, which fills `inbox`."""
    inbox, port = (
        Inbox(Path("inbox"), Limits(max_object_mb=max_object_mb, min_free_mb=min_free_mb)),
        free_port(),
    )
    inbox.prepare()
    own = Endpoint(ae_title="SONOSWITCH", port=port, allow=["SCANNER"], tls=tls)
    with Receiver(inbox, on_refused=lambda *_: None).serving(own):
        yield port


def store_as_is(port, path, monkeypatch):
    """Return the status for a file's very bytes. DCMTK would refuse to send a damaged one."""
    monkeypatch.setattr(_config, "STORE_SEND_CHUNKED_DATASET", True)
    meta, scanner = pydicom.filereader.read_file_meta_info(path), AE("SCANNER")
    scanner.add_requested_context(meta.MediaStorageSOPClassUID, meta.TransferSyntaxUID)
    association = scanner.associate("127.0.0.1", port, ae_title="SONOSWITCH")
    status = association.send_c_store(path).Status
    association.release()
    return status


def received():
    return sorted(Path("inbox").rglob("*"))


def test_a_scan_goes_from_a_scanner_through_a_person_to_the_pacs_and_starts_no_loop(trained, orthanc, caplog):
    source = patient("A")
    source.PatientName = "Roe^Jane"
    with Node(model=trained, pacs=orthanc.address, allow="SCANNER,ORTHANC", port=orthanc.move_port) as node:
        assert (
            command(
                dcmtk("echoscu"), "-aet", "SCANNER", "-aec", "SONOSWITCH", "127.0.0.1", node.port
            ).returncode
            == 0
        )
        assert storescu(node.port, *[dicoms.write("IM_1", source)] * 2).count(SUCCESS) == 2
        wait_until(records)
        assert orthanc.instances() == {}
        decide("corrected", masks={0: BOX})
        wait_until(lambda: "Sent 3 objects" in Path("node.log").read_text())
        assert orthanc.instances().keys() == uids()
        routed = orthanc.ask("/modalities/node/store", "POST", json=list(orthanc.instances().values())).json()
        assert (routed["InstancesCount"], routed["FailedInstancesCount"]) == (3, 0)
        caplog.set_level("INFO", "sonoswitch")
        api.run("status", results_dir="out")
        assert "received: 1\nwaiting: 0\nfailed: 0\nundecided: 0\nsent: 1\nunsent: 0" in caplog.text
        with pytest.raises(api.UserError, match="Another job"):
            api.run("listen", model=trained, output_dir="out", allow="SCANNER")
        assert node.stop() == 0
    assert [(row["area_px"], row["reviewer"]) for row in read_rows("out/results.csv")] == [
        ("200", "Reviewer A")
    ]
    assert "Roe" not in Path("node.log").read_text()
    with pytest.raises(api.UserError, match="listen is not running"):
        api.run("status", results_dir="out")


def test_nothing_acknowledged_is_lost_or_doubled_by_kills_and_an_outage(trained):
    model = with_review(
        Path(shutil.copytree(trained / "model", "run/model")).parent, min_confidence=0, familiarity=None
    )
    files = [dicoms.write(f"stills/{n}", patient(str(n), np.roll(PHANTOM, n, 1))) for n in range(12)]
    with Orthanc("pacs") as pacs:
        node = Node(model=model, pacs=pacs.address, unreviewed=True)
        found = run_trial(files, node, pacs, kills=3, outage_seconds=0.5, seed=1)
    assert (found["kills"], found["acknowledged"], found["rows"], found["with_one_result"]) == (3, 12, 12, 12)
    assert found["in_pacs_once"] == found["due"] > 0
    assert found["in_pacs_but_not_due"] == found["files_left_over"] == 0
    assert found["objects_transmitted_again"] <= 4  # One may be under way at each kill, and at the outage.


def test_a_new_champion_takes_the_next_scan_and_leaves_the_earlier_ones(trained, other_model):
    shutil.copy(trained.parent / "mlflow.db", "mlflow.db")
    with RegistryOptions(tracking_uri=(store := "sqlite:///mlflow.db")).store.client() as client:
        first = client.get_model_version("sonoswitch", "1")
        shutil.copytree(other_model / "model", Path("second", MODEL_FOLDER))
        client.create_model_version("sonoswitch", Path("second").absolute().as_uri())
        client.set_registered_model_alias("sonoswitch", "champion", first.version)
        with Node(tracking_uri=store, registry_seconds=0.2) as node:
            storescu(node.port, dicoms.write("a", patient("A")))
            wait_until(records)
            client.set_registered_model_alias("sonoswitch", "champion", "2")
            wait_until(lambda: "Now segmenting with models:/sonoswitch/2" in Path("node.log").read_text())
            storescu(node.port, dicoms.write("b", patient("B")))
            wait_until(lambda: len(records()) == 2)
    assert [record.model for record in records()] == ["models:/sonoswitch/1", "models:/sonoswitch/2"]
    overlay = pydicom.dcmread(Path("out", records()[1].documents["overlay"]))
    assert overlay.ContributingEquipmentSequence[0].ManufacturerModelName == "sonoswitch/2"


def test_a_node_follows_what_people_do_to_its_folder_and_outlives_a_bad_scan(trained, monkeypatch):
    predictor, files = (
        api.load_model(trained),
        [dicoms.write(f"out/inbox/1/{n}.dcm", patient(n)) for n in "ABC"],
    )
    store = ResultsFolder.store

    def storing(results, result, source, **options):
        if source.name == "1/C.dcm":
            raise RuntimeError("unforeseen")
        store(results, result, source, **options)

    def rows_after_a_start():
        Worker(results, Path("out/inbox"), lambda: (predictor, "model")).step()
        return read_rows("out/results.csv")

    monkeypatch.setattr(ResultsFolder, "store", storing)
    with closing(ResultsFolder(Path("out"))) as results:
        first = rows_after_a_start()
        assert [row["status"] for row in first] == ["ok", "ok", "failed"]
        monkeypatch.setattr(ResultsFolder, "store", store)
        save(Path("out", first[0]["mask"]), 255 * BOX)
        files[0].unlink()
        Path("out", first[1]["mask"]).unlink()
        rows = rows_after_a_start()
    assert (rows[0]["area_px"], rows[1], rows[2]["status"]) == ("200", first[1], "ok")
    assert "no longer in the folder" in rows[0]["message"]


def test_a_disk_that_fills_while_a_result_is_written_leaves_nothing_and_loses_nothing(trained, monkeypatch):
    def fail_on_dicom(descriptor):
        if "/dicom/" in str(Path(f"/proc/self/fd/{descriptor}").readlink()):
            raise OSError(28, os.strerror(28))

    dicoms.write("out/inbox/1/2.dcm", patient("A"))
    with closing(ResultsFolder(Path("out"))) as results:
        node = Worker(results, Path("out/inbox"), lambda: (api.load_model(trained), "model"))
        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space left"):  # noqa: PT012
            patch.setattr(os, "fsync", fail_on_dicom)
            node.step()
        assert [path.name for path in Path("out").glob("*/*/*")] == ["2.dcm"]
        node.step()
    assert [len(record.objects) for record in records()] == [3]


@pytest.mark.parametrize(
    ("converter", "proposal"),
    [
        (["dcmconv", "+ti"], "-xi"),
        (["dcmconv", "+tb"], "-xb"),
        (["dcmconv", "+td"], "-xd"),
        (["dcmcrle"], "-xr"),
        (["dcmcjpeg", "+e1"], "-xs"),
        (["dcmcjpeg", "+eb"], "-xy"),
        (["dcmcjpls"], "-xt"),
    ],
)
def test_a_cine_arrives_as_it_was_sent_in_each_syntax(converter, proposal):
    source = dicoms.write("source", patient("A", np.stack([PHANTOM, PHANTOM[::-1]])))
    command(dcmtk(converter[0]), *converter[1:], source, "sent", check=True)
    with receiving() as port:
        assert SUCCESS in storescu(port, "sent", options=[proposal, "-R"])
    kept = received()[1]
    assert (
        pydicom.dcmread(kept).file_meta.TransferSyntaxUID
        == pydicom.dcmread("sent").file_meta.TransferSyntaxUID
    )
    assert api.open_scan(kept).id == api.open_scan("sent").id


def test_every_class_that_is_offered_is_also_stored():
    classes = [*ULTRASOUND_CLASSES, *CAPTURE_CLASSES]
    files = [dicoms.write(own.keyword, dicoms.ultrasound(PHANTOM, SOPClassUID=own)) for own in classes]
    with receiving() as port:
        assert storescu(port, *files, options=["-R"]).count(SUCCESS) == 8
    assert {pydicom.dcmread(path).SOPClassUID for path in Path("inbox").glob("*/*")} == set(classes)


def test_other_content_under_a_known_uid_is_kept_beside_the_first():
    first, second = patient("A"), patient("A", PHANTOM[::-1])
    second.StudyInstanceUID, second.SOPInstanceUID = first.StudyInstanceUID, first.SOPInstanceUID
    with receiving() as port:
        assert storescu(port, *[dicoms.write("a", first), dicoms.write("b", second)] * 2).count(SUCCESS) == 4
    assert sorted(pydicom.dcmread(path).PixelData for path in received()[1:]) == sorted(
        [first.PixelData, second.PixelData]
    )


def test_an_unknown_ae_title_is_rejected():
    with receiving() as port:
        said = storescu(port, dicoms.write("a", patient("A")), title="STRANGER")
    assert "Rejected Permanent" in said
    assert ("Calling AE Title Not Recognized" in said, received()) == (True, [])


def cut(dataset, keep):
    path = dicoms.write("bad", dataset)
    path.write_bytes(path.read_bytes()[:keep])
    return path


def jpeg():
    return dicoms.encoded(patient("A"), uid.JPEGBaseline8Bit, [PHANTOM], "JPEG")


def deflated_zeros():
    dataset = patient("A", np.zeros((1000, 1100), np.uint8))
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    return dataset


def changed(**tags):
    dataset = patient("A")
    dataset.update(tags)
    return dicoms.write("bad", dataset)


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize(
    ("make", "status"),
    [
        pytest.param(lambda: cut(patient("A"), -1000), 0xC000, id="cut in its pixels"),
        pytest.param(lambda: cut(patient("A"), -PHANTOM.size - 60), 0xC000, id="cut in its header"),
        pytest.param(lambda: cut(jpeg(), -200), 0xC000, id="cut in a JPEG"),
        pytest.param(lambda: changed(SOPInstanceUID="../x"), 0xA900, id="a path for its UID"),
        pytest.param(lambda: changed(StudyInstanceUID=".."), 0xA900, id="a path for its study"),
        pytest.param(
            lambda: changed(SOPClassUID=uid.SecondaryCaptureImageStorage, Modality="CT"), 0x0122, id="CT"
        ),
        pytest.param(
            lambda: dicoms.write("bad", patient("A", np.zeros((2000, 2000), np.uint8))), 0xA700, id="large"
        ),
        pytest.param(lambda: dicoms.write("bad", deflated_zeros()), 0xA700, id="large once inflated"),
    ],
)
def test_an_unfit_object_is_refused_and_leaves_nothing(make, status, monkeypatch):
    path, good = make(), dicoms.write("good", patient("B"))
    with receiving(max_object_mb=1) as port:
        assert store_as_is(port, path, monkeypatch) == status
        assert sorted(Path().rglob("*")) == [path, good, Path("inbox")]
        assert store_as_is(port, good, monkeypatch) == 0


@pytest.mark.parametrize("is_foreseen", [True, False])
def test_a_full_disk_is_refused_and_leaves_nothing(is_foreseen, monkeypatch):
    def fail(_):
        raise OSError(28, os.strerror(28))

    path = dicoms.write("a", patient("A"))
    if not is_foreseen:
        monkeypatch.setattr(os, "fsync", fail)
    with receiving(min_free_mb=shutil.disk_usage(".").total if is_foreseen else 1) as port:
        assert ("Refused: OutOfResources" in storescu(port, path), received()) == (True, [])


def test_tls_admits_only_a_sender_with_a_certificate_and_waits_for_no_silent_peer(infer, monkeypatch):
    request = [
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-keyout",
        "key",
        "-out",
        "cert",
        "-subj",
        "/CN=node",
    ]
    command(program("openssl"), *request, "-addext", "subjectAltName=IP:127.0.0.1", check=True)
    for name, file in {"CERT": "cert", "KEY": "key", "CA": "cert"}.items():
        monkeypatch.setenv(f"SONOSWITCH_TLS_{name}", file)
    path = dicoms.write("in/a", patient("A"))
    infer()
    decide("accepted")
    with receiving(tls=True) as port, socket.create_connection(("127.0.0.1", port)):
        for options in ([], ["+tla", "+cf", "cert"]):
            assert (SUCCESS in storescu(port, path, options=options), received()) == (False, [])
        assert SUCCESS in storescu(port, path, options=["+tls", "key", "cert", "+cf", "cert"])
        sending = {
            "results_dir": "out",
            "pacs": f"dicoms://SONOSWITCH@127.0.0.1:{port}",
            "ae_title": "SCANNER",
        }
        with monkeypatch.context() as untrusting, pytest.raises(api.UserError, match="TLS failed"):  # noqa: PT012
            untrusting.delenv("SONOSWITCH_TLS_CA")
            api.run("send", retry_seconds=0, **sending)
        api.run("send", **sending)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"allow": None}, "--allow needs the AE titles"),
        ({"allow": "A_TITLE_OF_17_CHS"}, "--allow needs AE titles"),
        ({"unreviewed": True}, "needs --pacs"),
        ({"tls": True}, "SONOSWITCH_TLS_CERT"),
        ({}, "Nothing can listen on 127.0.0.1"),
    ],
)
def test_a_node_that_cannot_serve_says_why(trained, options, cause):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(api.UserError, match=cause):
        api.run("listen", **{"model": trained, "allow": "A", "port": taken.getsockname()[1]} | options)
