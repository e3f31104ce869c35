"""The SEG and the SR, as highdicom reads them and dciodvfy judges them."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import pytest
from pydicom.data import get_testdata_file

from sonoswitch import api
from sonoswitch.scripts.formats.masks import PackedMask
from tests import dicoms
from tests.helpers import PHANTOM, checked, command, lesion, program, read_png, read_rows, save

PATIENT = {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Müller^Zoë", "PatientID": "7"}
PATIENT |= {"PatientSex": "U", "PatientBirthDate": "00000000"}  # Not allowed, but often written.


def errors(path):
    lines = command(program("dciodvfy"), path, errors="replace").stderr.splitlines()
    assert {"Segmentation", "ComprehensiveSR", "SCImage"} & set(lines)
    return [line for line in lines if line.startswith("Error")]


def planes(path, source, count):
    seg = highdicom.seg.segread(path)
    options = {"combine_segments": True, "assert_missing_frames_are_empty": True}
    if count == 1:
        return seg.get_pixels_by_source_instance([source.SOPInstanceUID], **options)
    return seg.get_pixels_by_source_frame(source.SOPInstanceUID, range(1, count + 1), **options)


@pytest.mark.parametrize("frames", [[PHANTOM], [0 * PHANTOM], [PHANTOM, 0 * PHANTOM, PHANTOM[:, ::-1]]])
def test_a_still_and_a_cine_give_valid_results_that_read_back(infer, frames):
    regions = [dicoms.region(0, 0, 159, 119)]
    source = dicoms.ultrasound(np.squeeze(frames), SequenceOfUltrasoundRegions=regions, **PATIENT)
    dicoms.write("in/IM_1", source)
    masks = [read_png(Path("out", row["mask"])) for row in infer()]
    seg, report = Path("out/dicom/IM_1_seg.dcm"), highdicom.sr.srread("out/dicom/IM_1_sr.dcm")
    assert errors(seg) == errors("out/dicom/IM_1_sr.dcm") == []
    np.testing.assert_array_equal(planes(seg, source, len(frames)), masks)
    for result in (pydicom.dcmread(seg), report):
        assert (result.StudyInstanceUID, result.PatientName) == (source.StudyInstanceUID, "Müller^Zoë")
    assert pydicom.dcmread(seg).SegmentSequence[0].SegmentAlgorithmType == "AUTOMATIC"
    groups, rows = report.content.get_planar_roi_measurement_groups(), read_rows("out/lesions.csv")
    assert bool(rows) == frames[0].any()
    for group, row in zip(groups, rows, strict=True):
        assert [(item.value, item.unit.value) for item in group.get_measurements()] == [
            (float(row[name]), name.rpartition("_")[2])
            for name in ("area_mm2", "long_axis_mm", "short_axis_mm")
        ]
        assert group.roi.value.mean(0) == pytest.approx(
            [float(row["centre_col"]), float(row["centre_row"])], abs=8
        )
        numbers = group.roi.ContentSequence[0].referenced_frame_numbers
        assert numbers == ([int(row["frame"]) + 1] if len(frames) > 1 else None)


def test_several_classes_on_frames_that_do_not_fill_whole_bytes():
    masks = np.stack([np.roll(lesion((15, 21)), n, 1) * (1 + n % 2) for n in range(11)]).astype(np.uint8)
    masks[3, 0, 0] = 1
    dataset = dicoms.ultrasound(masks)
    scan = api.open_scan(dataset)
    frames = [
        api.FrameResult(scan=scan, index=index, packed=PackedMask(mask), confidence=0.5, flags=["unsure"])
        for index, mask in enumerate(masks)
    ]
    result = api.ScanResult(scan=scan, frames=frames, classes=["background", "cyst", "mass"], model_key="b")
    for name, document in zip(("seg", "sr", "overlay"), result.to_dicom(), strict=True):
        document.save_as(name)
    np.testing.assert_array_equal(planes("seg", dataset, 11), masks)
    assert errors("seg") == errors("sr") == errors("overlay") == []


def test_uids_follow_from_the_image_and_the_model_alone(infer, other_model):
    def uids(output_dir, **options):
        infer(output_dir=output_dir, **options)
        results = map(pydicom.dcmread, sorted(Path(output_dir, "dicom").iterdir()))
        return [value for result in results for value in (result.SOPInstanceUID, result.SeriesInstanceUID)]

    for name in "ab":
        dicoms.write(f"in/{name}", dicoms.ultrasound(PHANTOM))
    first = uids("first")
    Path("in/a").write_bytes(b"forwarded" + Path("in/a").read_bytes()[9:])
    assert first == uids("again")
    other = uids("other", model=other_model)
    assert (len({*first[::2], *other[::2]}), first[1::2]) == (12, other[1::2])


def test_an_old_style_header_gives_valid_results_and_one_without_a_study_fails_by_name(infer):
    dataset = dicoms.ultrasound(PHANTOM)
    del dataset.StudyInstanceUID
    dicoms.write("in/no_study", dataset)
    shutil.copy(get_testdata_file("ExplVR_BigEnd.dcm", download=False), "in/old")
    dicoms.write(
        "in/retired", dicoms.ultrasound(PHANTOM, SOPClassUID=(retired := "1.2.840.10008.5.1.4.1.1.6"))
    )
    with pytest.raises(api.UserError, match=r"no_study: .*no StudyInstanceUID"):
        infer()
    assert errors("out/dicom/old_seg.dcm") == errors("out/dicom/old_sr.dcm") == []
    assert [row["status"] for row in infer(output_dir="plain", dicom=False)] == ["ok"] * 3
    for kind in ("seg", "sr"):
        elements = pydicom.dcmread(f"out/dicom/retired_{kind}.dcm").iterall()
        assert {item.value for item in elements if item.keyword == "ReferencedSOPClassUID"} == {retired}
    assert not Path("plain/dicom").exists()


def test_a_result_that_comes_back_from_the_pacs_is_not_an_outline(infer):
    dicoms.write("in/a", dicoms.ultrasound(PHANTOM))
    infer()
    shutil.copytree("out/dicom", "in/back")
    assert [(case.name, case.masks) for case in checked("in").split.cases] == [("a", ())]


def results_of(dataset):
    """The SEG and the SR of one lesion, read back from files that dciodvfy accepts."""
    scan = api.open_scan(dicoms.write("source", dataset))
    frame = api.FrameResult(scan=scan, index=0, packed=PackedMask(lesion()), confidence=0.9)
    result = api.ScanResult(scan=scan, frames=[frame], classes=["background", "mass"], model_key="model-7")
    for name, document in zip(("seg", "sr", "overlay"), result.to_dicom(), strict=True):
        document.save_as(name)
    assert errors("seg") == errors("sr") == errors("overlay") == []
    return pydicom.dcmread("seg"), pydicom.dcmread("sr")


def test_a_reports_numbers_are_shown_with_their_names_and_the_models_version():
    seg, report = results_of(dicoms.ultrasound(lesion()))
    assert {item.value for item in report.iterall() if item.keyword == "ContinuityOfContent"} == {"SEPARATE"}
    assert "model-7" in [item.value for item in report.iterall() if item.keyword == "TextValue"]
    assert seg.SegmentSequence[0].SegmentationAlgorithmIdentificationSequence[0].AlgorithmVersion == "model-7"


def test_what_the_source_says_of_its_history_is_carried_over():
    lossy = {"LossyImageCompression": "01", "LossyImageCompressionRatio": [10.5, 2]}
    lossy["LossyImageCompressionMethod"] = ["ISO_10918_1", "ISO_15444_1"]
    method = highdicom.sr.CodedConcept("113100", "DCM", "Basic Application Confidentiality Profile")
    both = {
        "TimezoneOffsetFromUTC": "-1130",
        "PatientIdentityRemoved": "YES",
        "DeidentificationMethod": ["a", "b"],
    }
    tags = {"StudyDescription": "Breast\\left", "DeidentificationMethodCodeSequence": [method]}
    seg, report = results_of(dicoms.ultrasound(lesion(), **lossy, **both, **tags))
    assert {name: seg.get(name) for name in lossy} == lossy
    for result in (seg, report):
        assert {name: result.get(name) for name in both} == both
        assert result.DeidentificationMethodCodeSequence[0].CodeValue == "113100"
        assert result.StudyDescription == "Breast/left"
        made = datetime.strptime(f"{result.ContentDate}{result.ContentTime}-1130", "%Y%m%d%H%M%S%z")
        assert abs(datetime.now(UTC) - made) < timedelta(minutes=20)


def test_a_jpeg_is_lossy_and_a_removed_identity_has_a_method_though_the_source_omits_them():
    dataset = dicoms.ultrasound(lesion(), PatientIdentityRemoved="YES", TimezoneOffsetFromUTC="CET")
    seg, _ = results_of(dicoms.encoded(dataset, pydicom.uid.JPEGBaseline8Bit, [lesion()], "JPEG"))
    assert (seg.LossyImageCompression, seg.LossyImageCompressionMethod) == ("01", "ISO_10918_1")
    assert (seg.PatientIdentityRemoved, seg.get("TimezoneOffsetFromUTC")) == ("YES", None)


def test_the_pixel_aspect_ratio_shapes_a_lesion_that_has_no_millimetres(infer):
    dicoms.write("in/a", dicoms.ultrasound(PHANTOM, PixelAspectRatio=[2, 1]))
    infer()
    mask = np.zeros_like(PHANTOM)
    mask[10:30, 40:70] = 1
    save("out/masks/a_mask.png", mask)
    infer()
    assert [(row["height_to_width"], row["area_mm2"]) for row in read_rows("out/lesions.csv")] == [
        ("1.3333", "")
    ]
