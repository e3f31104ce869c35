"""Videos give the frames that were encoded, upright and in order, or fail by name."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from pydicom import uid

from sonoswitch import api
from sonoswitch.scripts.errors import FileError
from sonoswitch.scripts.formats import scan as limits
from sonoswitch.scripts.formats import video
from sonoswitch.scripts.formats.joined import joined
from tests import dicoms, videos

FRAMES = np.zeros((20, 48, 64), dtype=np.uint8)
for number, pixels in enumerate(FRAMES):
    pixels[:16, :32], pixels[32:] = 255, 12 * number


def assert_shows(scan, expected, indices=None):
    found = 255 * np.stack(list(scan.frames(indices)))
    assert found.shape == expected.shape
    assert abs(found - expected).mean((1, 2)).max() < 1.5  # Neighbouring frames differ by 4.


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", {}),
        ("a.MOV", "libx264", {"x264-params": "open-gop=1:b-adapt=0:scenecut=0"}),
        ("a.avi", "mjpeg", {}),
        ("a.avi", "mpeg4", {"bf": "2"}),
        ("a.avi", "libx264", {}),
        ("a.mpg", "mpeg2video", {"bf": "2"}),
        ("a.mkv", "libx264", {}),
        ("a.wmv", "wmv2", {}),
    ],
)
def test_frames_come_back_in_any_order_with_their_times(name, codec, options):
    scan = api.open_scan(videos.write(name, FRAMES, codec, **options))
    assert_shows(scan, FRAMES)
    order = np.random.default_rng(0).integers(20, size=15).tolist()
    assert_shows(scan, FRAMES[order], order)
    assert scan.times_ms == pytest.approx(40 * np.arange(20))
    assert scan.spacing_mm() is None


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_a_video_is_turned_as_a_player_would_with_its_pixels_shape(quarters, is_mirrored):
    def prepare(stream):
        stream.set_display_rotation(90 * quarters, hflip=is_mirrored)
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    scan = api.open_scan(videos.write("a.mp4", FRAMES[:3], prepare=prepare))
    assert_shows(scan, np.rot90(FRAMES[:3], quarters, (1, 2))[..., :: -1 if is_mirrored else 1])
    assert scan.calibration.aspect == (2 if quarters % 2 else 0.5)


def test_uneven_times_dropped_frames_and_a_trimmed_start_are_no_damage():
    times = [0, 30, 100, 110, 400]
    assert api.open_scan(videos.write("a.mp4", FRAMES[:5], times_ms=times)).times_ms == pytest.approx(times)
    dropped = api.open_scan(videos.write("a.avi", FRAMES[:5], "mjpeg", times_ms=times))
    assert dropped.times_ms == pytest.approx(times)
    assert_shows(api.open_scan(videos.write("b.mp4", FRAMES, times_ms=range(-120, 680, 40))), FRAMES[3:])


@pytest.mark.parametrize(
    ("name", "codec", "syntax"),
    [
        ("a.mp4", "libx264", uid.MPEG4HP41),
        ("a.ts", "libx264", uid.MPEG4HP41F),
        ("a.h264", "libx264", uid.MPEG4HP42STEREO),
        ("a.m2v", "mpeg2video", uid.MPEG2MPML),
    ],
)
def test_dicom_holds_a_video_in_any_number_of_fragments(name, codec, syntax):
    steps = [0, *range(30, 49)]
    dataset = videos.as_dicom(
        videos.write(name, FRAMES, codec), FRAMES, syntax, fragments=3, FrameTimeVector=steps
    )
    for scan in map(api.open_scan, (dataset, dicoms.write("cine", dataset))):
        assert_shows(scan, FRAMES)
        assert_shows(scan, FRAMES[[17, 2]], [17, 2])
        assert (scan.times_ms, scan.attributes["LossyImageCompression"]) == (np.cumsum(steps).tolist(), "01")


@pytest.mark.parametrize(
    ("tags", "cause"), [({"NumberOfFrames": 21}, "20 frames"), ({"Rows": 50}, "48 rows")]
)
def test_a_header_that_contradicts_its_video_is_refused(tags, cause):
    dataset = videos.as_dicom(videos.write("a.mp4", FRAMES), FRAMES, uid.MPEG4HP41, **tags)
    with pytest.raises(FileError, match=cause):
        next(api.open_scan(dataset).frames())


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "mjpeg")])
def test_a_video_that_is_cut_short_never_passes_for_a_shorter_one(name, codec):
    path = videos.write(name, FRAMES, codec, muxer={"movflags": "faststart"} if codec == "libx264" else None)
    with av.open(name) as file:
        ends = [packet.pos + packet.size for packet in file.demux() if packet.size]
    data = path.read_bytes()
    for length in [*ends[:-1], *np.random.default_rng(0).integers(ends[-1], size=20)]:
        path.write_bytes(data[:length])
        with pytest.raises(FileError, match=r"a\.(mp4|avi): .*(again|in parts)"):
            list(api.open_scan(path).frames())


def test_a_playlist_is_not_followed_to_another_file():
    videos.write("other.mp4", FRAMES)
    Path("a.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(FileError, match="cannot be read"):
        api.open_scan("a.mp4")


@pytest.mark.parametrize(("limit", "value"), [("MAX_FRAMES", 19), ("MAX_FRAMES", 5), ("MAX_PIXELS", 3000)])
def test_the_limits_hold(monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(FileError, match="over the limit"):
        api.open_scan(videos.write("a.mp4", FRAMES))


def test_without_pyav_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(video, "IS_INSTALLED", False)
    with pytest.raises(FileError, match=r"pip install '.\[video\]'"):
        api.open_scan(videos.write("a.mp4", FRAMES))


def test_joined_pieces_read_like_their_concatenation():
    rng = np.random.default_rng(0)
    pieces = [rng.bytes(size) for size in (5, 0, 9000, 1, 0, 30)]
    stream = joined(list(map(len, pieces)), lambda n, offset, size: pieces[n][offset : offset + size])
    for start, size in rng.integers(9100, size=(50, 2)):
        stream.seek(start)
        assert stream.read(size) == b"".join(pieces)[start : start + size]
    assert stream.seek(0, 2) == 9036
