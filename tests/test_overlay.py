"""What a radiologist is shown: the overlay's pixels and words, and the SR as DCMTK renders it."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from highdicom.sr import CodedConcept

from sonoswitch import api
from sonoswitch.scripts.formats.dicom_results.source import Signature
from sonoswitch.scripts.formats.masks import PALETTE, PackedMask
from sonoswitch.scripts.formats.measurements import find_lesions
from tests import dicoms
from tests.helpers import command, decide
from tests.peers import dcmtk
from tests.test_dicom_results import errors
from tests.test_results import BOX, patient

GREY = np.full((120, 160), 100, np.uint8)


def result_of(source, masks, **fields):
    scan = api.open_scan(source)
    frames = [
        api.FrameResult(scan=scan, index=index, packed=PackedMask(mask), confidence=0.9)
        for index, mask in enumerate(masks)
    ]
    return api.ScanResult(
        scan=scan, frames=frames, classes=["background", "mass"], model_key="model-7", **fields
    )


def rendered(report):
    return command(dcmtk("dsrdump"), dicoms.write("report", report), check=True).stdout


def test_the_largest_frame_is_drawn_to_scale_with_its_outline_and_millimetres():
    masks = [BOX * np.tri(120, 160, dtype=np.uint8), np.roll(BOX, (50, 60), (0, 1)), 0 * BOX]
    overlay = result_of(patient("A", np.stack([GREY, GREY + 1, GREY + 2])), masks).to_dicom()[2]
    assert overlay.ImageComments.splitlines()[:3] == [
        "UNREVIEWED: no person has checked this",
        "1  mass: 4.0 x 3.0 mm, 12.0 mm²",
        "Frame 2 of 3. SonoSwitch model model-7",
    ]
    pixels = overlay.pixel_array  # 32 by 36 mm, at 20 pixels a millimetre.
    assert np.argwhere((pixels[:, [0, -1]] == 101).all((1, 2))).max() == 36 * 20 - 1
    rim = np.argwhere((pixels == PALETTE[1]).all(2))
    assert [*rim.min(0), *rim.max(0)] == pytest.approx([55 * 6, 65 * 4, 65 * 6, 85 * 4], abs=2)
    assert pixels[720:].any()
    assert (
        overlay.SourceImageSequence[0].ReferencedFrameNumber,
        errors(dicoms.write("overlay", overlay)),
    ) == (2, [])


def test_calipers_span_a_tilted_ellipse_in_millimetres():
    y, x = (np.mgrid[:120, :160] + 0.5) * np.array([0.3, 0.2])[:, None, None] - 16
    along, across = (x + y) / np.sqrt(2), (x - y) / np.sqrt(2)
    (lesion,) = find_lesions(
        ((along / 12) ** 2 + (across / 5) ** 2 < 1).astype(np.uint8), lambda _: (0.3, 0.2)
    )
    ends_mm = lesion.calipers[..., ::-1] * [0.2, 0.3] - 16
    np.testing.assert_allclose(abs(ends_mm) * np.sqrt(2), [[[12] * 2] * 2, [[5] * 2] * 2], atol=0.3)
    assert np.linalg.norm(ends_mm[:, 0] - ends_mm[:, 1], axis=1) == pytest.approx(
        [lesion.measures["long_axis_mm"], lesion.measures["short_axis_mm"]], abs=1e-3
    )


def test_no_finding_is_said_only_on_the_grounds_of_a_model_or_a_person(trained):
    unfounded = api.load_model(trained).examine(patient("A", 0 * GREY + 200))
    signed = replace(unfounded, signature=Signature("Reviewer A", datetime(2024, 5, 6, 7, 8, tzinfo=UTC)))
    for result, has_grounds in (
        (unfounded, False),
        (replace(unfounded, can_rule_out=True), True),
        (signed, True),
    ):
        _, report, overlay = result.to_dicom()
        assert ("No finding" in overlay.ImageComments, "Number of lesions" in rendered(report)) == (
            has_grounds,
        ) * 2
        assert errors("report") == []
    assert overlay.ImageComments.startswith("Accepted by Reviewer A, 2024-05-06 07:08 UTC")


@pytest.mark.parametrize(
    ("tags", "words"),
    [
        (
            {"BodyPartExamined": "BREAST", "Laterality": "L"},
            ['(76752008,SCT,"Breast")', '(7771000,SCT,"Left")'],
        ),
        (
            {"AnatomicRegionSequence": [CodedConcept("69748006", "SCT", "Thyroid")]},
            ['(69748006,SCT,"Thyroid")'],
        ),
        (
            {"BodyPartExamined": "SMALL PARTS", "ImageLaterality": "R"},
            ['"Small parts")', '(24028007,SCT,"Right")'],
        ),
        ({}, []),
    ],
)
def test_the_report_has_the_sources_body_part_and_side(tags, words):
    _, report, overlay = result_of(dicoms.ultrasound(GREY, **tags), [BOX]).to_dicom()
    lines = [line for line in rendered(report).splitlines() if "Finding Site" in line or "Laterality" in line]
    assert [own in line for own, line in zip(words, lines, strict=True)] == [True] * len(words)
    assert errors("report") == errors(dicoms.write("overlay", overlay)) == []
    assert "20 x 10 source pixels, scale unknown" in overlay.ImageComments


def test_a_study_has_one_series_of_each_kind_and_each_object_names_the_model():
    first, second, other_study = (patient("A", GREY) for _ in range(3))
    second.StudyInstanceUID = first.StudyInstanceUID
    signature = Signature("Reviewer A", datetime.now(UTC))
    objects = [*result_of(first, [BOX]).to_dicom(), *result_of(second, [BOX], signature=signature).to_dicom()]
    assert len({(own.SeriesInstanceUID, own.SeriesDescription, own.Modality) for own in objects}) == 3
    assert len({own.SeriesInstanceUID for own in (*objects, *result_of(other_study, [BOX]).to_dicom())}) == 6
    for own in objects:
        (model,) = own.ContributingEquipmentSequence
        assert (model.SoftwareVersions, model.PurposeOfReferenceCodeSequence[0].CodeValue) == (
            "model-7",
            "109102",
        )


def test_no_overlay_is_drawn_on_another_patients_pixels_and_it_returns_with_its_scan(infer):
    result = result_of(path := dicoms.write("in/IM_1", patient("A")), [BOX])
    infer()
    own = path.read_bytes()
    dicoms.write(path, patient("B"))
    assert [document.Modality for document in result.to_dicom()] == ["SEG", "SR"]
    assert decide("accepted").objects.keys() == {"seg", "sr"}
    assert not Path("out/dicom/IM_1_overlay.dcm").exists()
    path.write_bytes(own)
    infer()
    assert b"Accepted by Reviewer A" in Path("out/dicom/IM_1_overlay.dcm").read_bytes()
