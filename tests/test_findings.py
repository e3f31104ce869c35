"""One finding for each lesion: in the masks, in the tables, in the SR and in the report."""

import re
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import pytest
from scipy import ndimage

from sonoswitch import api
from sonoswitch.scripts.formats.dicom_results import seg
from sonoswitch.scripts.formats.masks import PackedMask
from tests import dicoms, videos
from tests.helpers import decide, read_rows, save
from tests.known_model import withholding_all
from tests.scenes import clip, discs, scene

CLASSES = ["background", "cyst", "mass"]


def result_of(masks, **by_frame):
    scan = api.open_scan(dicoms.ultrasound(np.stack(masks)))
    settings = {"confidence": [0.9] * len(masks), "outcome": ["found"] * len(masks)} | by_frame
    frames = [
        api.FrameResult(scan=scan, index=n, packed=PackedMask(mask), **{k: v[n] for k, v in settings.items()})
        for n, mask in enumerate(masks)
    ]
    return api.ScanResult(scan=scan, frames=frames, classes=CLASSES, model_key="a")


def sweep(radii):
    return [discs((48, 70, radius)) for radius in radii]


@pytest.mark.parametrize("seed", range(5))
def test_findings_are_the_bodies_that_the_frames_cut_through(seed):
    rng, grid = np.random.default_rng(seed), np.indices((24, 40, 90))
    volume = np.zeros(grid.shape[1:], dtype=np.uint8)
    for column in (15, 45, 75):
        centre = np.array([rng.uniform(0, 24), rng.uniform(12, 28), column])[:, None, None, None]
        volume[np.linalg.norm(grid - centre, axis=0) < rng.uniform(4, 12)] = rng.integers(1, 3)
    bodies = ndimage.label(volume)[0]
    expected = [
        (CLASSES[volume[box].max()], box[0].start, box[0].stop - 1, (bodies == n).sum((1, 2)).max())
        for n, box in enumerate(ndimage.find_objects(bodies), 1)
    ]
    findings = result_of(volume).findings
    found = [(f.class_name, f.first_frame, f.last_frame, f.lesion.measures["area_px"]) for f in findings]
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize(
    ("radii", "settings", "best"),
    [
        ([4, 9, 14, 9, 4], {}, 2),
        ([10, 11, 12, 12, 20, 12, 12.2, 12, 10], {}, 6),
        ([10, 12, 12, 20, 20, 12, 12.2, 12, 12], {}, 6),
        ([8, 10, 12, 14, 16], {"outcome": ["found"] * 3 + ["withheld"] * 2}, 2),
        ([8, 10, 12, 14, 16], {"confidence": [0.9, 0.9, 0.9, 0.9, 0.6]}, 3),
        ([12, 12, 12, 20, 12, 12], {"confidence": [0.9, 0.9, 0.9, None, 0.9, 0.9]}, 3),
    ],
)
def test_the_best_frame_is_the_largest_that_can_be_trusted(radii, settings, best):
    (finding,) = result_of(sweep(radii), **settings).findings
    assert finding.best_frame == best


def test_a_lesion_may_break_up_or_be_missed_but_two_that_touch_once_stay_two():
    whole, pair = discs((48, 70, 25)), discs((48, 50, 14), (48, 90, 14))
    broken = whole.copy()
    broken[:, 68:71] = 0
    assert len(result_of([whole, whole, broken, whole, 0 * whole, 0 * whole, whole]).findings) == 1
    assert len(result_of([pair] * 4 + [pair | whole] + [pair] * 4).findings) == 2


def test_a_small_lesion_is_followed_by_the_probes_motion():
    masks = [discs((48, 10 + 20 * n, 5)) for n in range(5)]
    assert len(result_of(masks).findings) == 5
    assert len(result_of(masks, links=[[(n - 1, 0, 20)] for n in range(5)]).findings) == 1


def test_a_long_seg_is_streamed_with_the_same_bytes(monkeypatch):
    masks = [mask[:95, :141] for mask in sweep(range(3, 14))]
    whole = result_of(masks).to_dicom()[0].PixelData
    monkeypatch.setattr(seg, "_MAX_BYTES_IN_MEMORY", 0)
    streamed = result_of(masks).to_dicom()[0]
    np.testing.assert_array_equal(streamed.pixel_array, masks)
    streamed.save_as("seg")
    assert not isinstance(streamed.PixelData, bytes)
    assert pydicom.dcmread("seg").PixelData == whole


@pytest.fixture
def frames():
    """Two lesions. The first is largest on frame 5, and the second comes at frame 4."""
    pixels, _ = clip(scene((40, 40, 22 - 2 * abs(n - 5)), *[(56, 110, 10)] * (n >= 4)) for n in range(10))
    regions = [dicoms.region(0, 0, 143, 95)]
    dicoms.write("in/cine", dicoms.ultrasound(pixels, FrameTime=50, SequenceOfUltrasoundRegions=regions))
    return pixels


def reported():
    """The frame, the area and the tracking UID of each group of the SR."""
    groups = highdicom.sr.srread("out/dicom/cine_sr.dcm").content.get_planar_roi_measurement_groups()
    cited = [group.roi.ContentSequence[0].ReferencedSOPSequence[0].ReferencedFrameNumber for group in groups]
    assert len({group.tracking_uid for group in groups}) == len(groups)
    return [(frame - 1, own.get_measurements()[0].value) for frame, own in zip(cited, groups, strict=True)]


def findings():
    return [row for row in read_rows("out/findings.csv") if row["input"] == "cine"]


def test_the_tables_the_sr_and_the_report_agree(infer, frames):
    videos.write("in/clip.mp4", frames)
    save("in/still.png", frames[5])
    rows = infer()
    spans = [
        (r["input"], r["finding"], r["first_frame"], r["last_frame"]) for r in read_rows("out/findings.csv")
    ]
    assert spans == [
        *((name, *own) for name in ("cine", "clip.mp4") for own in ("109", "249")),
        *(("still.png", number, "0", "0") for number in "12"),
    ]
    assert [float(row["time_ms"]) for row in rows[:20]] == [ms * n for ms in (50, 40) for n in range(10)]
    sections = {(r["input"], r["finding"], r["frame"]): r for r in read_rows("out/lesions.csv")}
    for row in findings():
        section = sections["cine", row["finding"], row["best_frame"]]
        assert all(row[name] == section[name] != "" for name in row.keys() & section.keys())
    assert findings()[0]["best_frame"] == "5"
    assert reported() == [(int(row["best_frame"]), float(row["area_mm2"])) for row in findings()]
    page = Path("out/report.html").read_text()
    assert re.findall('Area over time in ([^"]*)', page) == ["cine", "clip.mp4"]
    assert "cine, frame 5: finding 1" in page


@pytest.mark.usefixtures("frames")
def test_findings_follow_a_correction_of_an_archived_cine_and_a_rejection(infer):
    rows = infer()
    Path("in/cine").unlink()
    drawn = discs((40, 40, 30))
    save(Path("out", rows[7]["mask"]), 255 * drawn)
    infer()
    assert [(row["first_frame"], row["last_frame"]) for row in findings()] == [("0", "9"), ("4", "9")]
    assert reported()[0] == (7, pytest.approx(drawn.sum() * 0.2 * 0.3))
    decide("rejected")
    infer()
    assert findings() == []


@pytest.mark.usefixtures("frames")
def test_a_withheld_cine_has_findings_only_once_a_person_accepts_it(infer, trained):
    doubtful = withholding_all(trained, "doubtful")
    infer(model=doubtful)
    assert findings() == []
    decide("accepted")
    infer(model=doubtful)
    assert len(findings()) == len(reported()) == 2
