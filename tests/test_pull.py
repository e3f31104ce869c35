"""Fetching from Orthanc by C-GET, C-MOVE and DICOMweb."""

import importlib
import json
import sys
import time
from contextlib import nullcontext
from datetime import date
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pynetdicom import AE, evt
from pynetdicom.dimse import DIMSEServiceProvider

from sonoswitch import api
from sonoswitch.scripts.config.options import WORKFLOWS
from sonoswitch.scripts.pacs.archive import TooManyError
from sonoswitch.scripts.pacs.dicomweb import WebArchive
from sonoswitch.scripts.pacs.inbox import Inbox
from tests import dicoms
from tests.helpers import checked, free_port, picture
from tests.peers import Orthanc, scripted_web


def fill(pacs):
    """Three studies of ultrasound, one of which also has a CT image and a report. Return the ultrasound."""
    made = {}
    for number, (name, day, description) in enumerate(
        [
            ("old", "20230105", "US BREAST"),
            ("jpeg", "20240210", "US BREAST LEFT"),
            ("cine", "20240315", "THYROÏDE"),
        ]
    ):
        pixels = np.stack([picture(7), picture(8)]) if name == "cine" else picture(number)
        made[name] = dicoms.ultrasound(pixels, StudyDate=day, StudyDescription=description, PatientID=name)
    made["cine"].SpecificCharacterSet = "ISO_IR 192"
    dicoms.encoded(made["jpeg"], uid.JPEGBaseline8Bit, [picture(1)], "JPEG")
    study = {
        name: made["old"].get(name)
        for name in ("StudyInstanceUID", "StudyDate", "StudyDescription", "PatientID")
    }
    other = dicoms.ultrasound(picture(5), Modality="CT", SOPClassUID=uid.CTImageStorage, **study)
    pacs.add(*(dicoms.write(f"made/{name}", own) for name, own in (made | {"ct": other}).items()))
    return made


def pulled(folder="scans"):
    return {own.PatientID: own for own in map(pydicom.dcmread, Path(folder).glob("*/*"))}


@pytest.mark.parametrize("how", ["get", "move", "web"])
def test_the_chosen_ultrasound_comes_as_it_is_stored_and_only_once(orthanc, how, caplog):
    def pull(**options):
        port = orthanc.move_port if how == "move" else None
        api.run("pull", pacs=orthanc.addresses["web" if how == "web" else "dimse"], port=port, **options)
        return pulled(options.get("output_dir", "scans"))

    caplog.set_level("INFO", "sonoswitch")
    made = fill(orthanc)
    assert pull(limit=1).keys() == pull(limit=1).keys() == {"cine"}
    assert pull(output_dir="chosen", dates="20240101-", description="BREAST").keys() == {"jpeg"}
    assert pull(output_dir="spaced", description="S BREAST L").keys() == {"jpeg"}
    assert pull(output_dir="accented", description="THYROÏD").keys() == {"cine"}
    assert pull(output_dir="apart", description="US LEFT") == {}
    found = pull()
    assert "Fetched 2 scans into scans; 1 were there" in caplog.text
    assert {name: own.PixelData for name, own in found.items()} == {
        name: own.PixelData for name, own in made.items()
    }
    assert found["jpeg"].file_meta.TransferSyntaxUID == uid.JPEGBaseline8Bit
    assert (len(checked().split.cases), list(Path("scans").glob(".*"))) == (3, [])


def test_a_pacs_that_cuts_its_lists_short_gives_all_or_the_day_is_named():
    """Over DICOMweb, Orthanc gives no sign that it has cut a list."""

    def add(*days):
        for day in days:
            pacs.add(dicoms.write("made", dicoms.ultrasound(picture(), StudyDate=day, PatientID=day)))

    days = ["19991231", "20240101", "20240102", "20240103", "20240301", "20240302", "20240303"]
    with Orthanc("pacs", LimitFindResults=2) as pacs:
        add(*days)
        for name, address in pacs.addresses.items():
            assert sorted(pulled(api.run("pull", pacs=address, output_dir=name))) == days
        add(*["20240302"] * 4)
        for name, address in pacs.addresses.items():
            with pytest.raises(
                api.UserError, match=r"did:\n  Studies of 2024-03-02: more than the PACS[^:]*$"
            ):
                api.run("pull", pacs=address, output_dir=name, dates="20240301-20240303")


def test_a_pacs_with_no_resources_for_any_search_is_out_of_service():
    entity, handlers = AE("PACS"), [(evt.EVT_C_FIND, lambda _: iter([(0xA700, None)]))]
    entity.add_supported_context("1.2.840.10008.5.1.4.1.2.2.1")
    port = entity.start_server(("127.0.0.1", 0), block=False, evt_handlers=handlers).server_address[1]
    with pytest.raises(api.UserError, match="out of service: it is out of resources"):
        api.run("pull", pacs=f"dicom://PACS@127.0.0.1:{port}", dates="20240101-20240107", retry_seconds=0)
    entity.shutdown()


def test_no_reply_is_lost_when_pynetdicoms_thread_fails_to_pause(orthanc, monkeypatch):
    def get_late(dimse, block=False):
        if block:
            dimse.assoc._reactor_checkpoint.set()
            time.sleep(0.01)
        return get(dimse, block)

    made, get = fill(orthanc), DIMSEServiceProvider.get_msg
    monkeypatch.setattr(DIMSEServiceProvider, "get_msg", get_late)
    assert pulled(api.run("pull", pacs=orthanc.address, retry_seconds=0)).keys() == made.keys()


@pytest.mark.parametrize("knows_offset", [True, False])
def test_qido_is_followed_from_page_to_page(knows_offset):
    def answer(path):
        start = knows_offset * int(parse_qs(urlsplit(path).query)["offset"][0])
        page = [{"0020000D": {"vr": "UI", "Value": [own]}} for own in studies[start : start + 2]]
        more = {"Warning": "299 pacs: There are additional results"} if studies[start + 2 :] else {}
        return 200, {"Content-Type": "application/dicom+json"} | more, json.dumps(page)

    studies = [f"1.{number}" for number in range(5)]
    with scripted_web(answer) as address, nullcontext() if knows_offset else pytest.raises(TooManyError):
        assert [own.StudyInstanceUID for own in WebArchive(address, None).find("STUDY")] == studies


def test_one_bad_scan_stops_no_other_and_a_stopped_pull_goes_on(orthanc, monkeypatch):
    def put_one(inbox, content):
        if pulled():
            raise KeyboardInterrupt
        return put(inbox, content)

    made, put = fill(orthanc), Inbox.put
    large = dicoms.ultrasound(np.zeros((400, 300), np.uint8), StudyDate="20240301")
    orthanc.add(dicoms.write("large", large))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Inbox, "put", put_one)
        api.run("pull", pacs=orthanc.addresses["web"])
    Path("scans/.a.receiving").touch()
    with pytest.raises(
        api.UserError, match=rf"all others did:\n  {large.SOPInstanceUID}: it is over the limit of 0.1 MB"
    ):
        api.run("pull", pacs=orthanc.address, max_object_mb=0.1)
    assert (pulled().keys(), list(Path("scans").glob(".*"))) == (made.keys(), [])


def test_what_stops_a_pull_is_named(orthanc):
    fill(orthanc)
    for options, cause in [
        ({"min_free_mb": 1e12}, "cannot be kept: the disk has under"),
        ({"port": free_port()}, "registered there, at this --host and --port"),
        ({"pacs": f"http://127.0.0.1:{free_port()}", "retry_seconds": 0}, "out of service"),
        ({"pacs": orthanc.url}, "DICOMweb's root"),
    ]:
        with pytest.raises(api.UserError, match=cause):
            api.run("pull", **{"pacs": orthanc.address, "limit": 1} | options)
    assert list(Path("scans").iterdir()) == []


def test_dates_are_a_day_or_a_range():
    parse, first, last = WORKFLOWS["pull"].options["dates"].parse, date(2024, 1, 31), date(2024, 6, 1)
    assert [parse(text) for text in ("20240131", "2024-01-31..2024-06-01", "20240131-", "-20240601")] == [
        *[(first, first), (first, last), (first, None), (None, last)]
    ]
    for text in ("2024", "-", "20240231", "20240601-20240131", "2024013120240601"):
        with pytest.raises(api.UserError, match="--dates needs a day or a range"):
            parse(text)


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pynetdicom", None)
    with pytest.raises(api.UserError, match="the extra `pacs`"):
        importlib.reload(sys.modules["sonoswitch.scripts.pacs"])
