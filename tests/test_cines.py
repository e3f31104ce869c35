"""A cine's frames steady each other, and real motion survives."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from sonoswitch import api
from sonoswitch.scripts.prediction.key_frames import MAX_GAP, key_frames
from sonoswitch.scripts.prediction.motion import register, thumbnail
from tests.known_model import with_review
from tests.scenes import SHAPE, clip, dice, scene

LEFT, RIGHT = (40, 40, 16), (56, 104, 12)


@pytest.fixture(scope="module")
def model(trained, tmp_path_factory):
    """It has limits, and so may withhold."""
    run = tmp_path_factory.mktemp("limits")
    shutil.copytree(trained / "model", run / "model")
    return api.load_model(with_review(run, limits=[0.3, 0.6], familiarity=None))


def spans(result):
    return [(finding.first_frame, finding.last_frame) for finding in result.findings]


def with_presences(model, presences):
    """Stand in for a screen: each frame's presence is given, whatever the network marks."""

    class Screened(api.Predictor):
        def outputs(self, items):
            for item, named in super().outputs(items):
                yield item, named | {"presence": named["presence"].new_tensor(presences[item["index"]])}

    return Screened(**vars(replace(model)))


@pytest.mark.parametrize("shift", [-9, 0, 4])
def test_the_probes_motion_is_found_through_speckle(shift):
    rng = np.random.default_rng(0)
    source, target = (thumbnail(scene(LEFT, shift=own, rng=rng)[0] / 255) for own in (0, shift))
    match = register(target, source)
    np.testing.assert_allclose(match.shift * SHAPE, (0, -shift), atol=0.3)


def test_the_network_sees_few_frames_but_never_misses_one_that_shows_something_new():
    rng = np.random.default_rng(0)
    frames = (scene(*[(30, 100, 6)] * (n == 37), shift=n // 10, rng=rng)[0] / 255 for n in range(120))
    groups = [[glance.index for glance in glances] for _, glances in key_frames(frames, 120)]
    assert sum(groups, []) == list(range(120))  # noqa: RUF017
    assert {0, 37, 119} <= {group[-1] for group in groups}
    assert len(groups) < 20
    assert max(map(len, groups)) == MAX_GAP


def test_an_unchanged_lesion_keeps_its_size_while_the_probe_moves(model):
    rng = np.random.default_rng(1)
    frames, truth = clip(scene(LEFT, shift=round(8 * np.sin(n / 5)), rng=rng) for n in range(30))
    steady, raw = model.examine(frames), replace(model, frame_by_frame=True).examine(frames)
    spreads = [np.std([f.lesions[0].measures["long_axis_px"] for f in own.frames]) for own in (steady, raw)]
    assert spreads[0] < 0.6 * spreads[1]
    assert dice(steady.masks, truth).mean() > dice(raw.masks, truth).mean() - 0.005 > 0.85
    assert spans(steady) == [(0, 29)]


def test_a_beat_keeps_nine_tenths_of_its_swing_in_area(model):
    frames, _ = clip(scene((48, 70, 24 + 6 * np.cos(n * np.pi / 12))) for n in range(49))
    steady, raw = (replace(model, frame_by_frame=own).segment(frames).sum((1, 2)) for own in (False, True))
    assert 0.9 < np.ptp(steady) / np.ptp(raw) < 1.05


def test_lesions_enter_and_leave_on_their_own_frames_and_one_that_returns_is_the_same(model):
    shown = [[LEFT] * (5 <= n < 13 or 27 <= n < 36) + [RIGHT] * (17 <= n < 23) for n in range(40)]
    frames, truth = clip(scene(*circles, shift=n // 4) for n, circles in enumerate(shown))
    result = model.examine(frames)
    assert result.masks.any((1, 2)).tolist() == truth.any((1, 2)).tolist()
    assert (spans(result), result.flags.count("dropped")) == ([(5, 35), (17, 22)], 0)


def test_nothing_crosses_a_cut(model):
    frames, truth = clip([scene(LEFT)] * 13 + [scene((44, 44, 12), tissue=1)] * 14)
    result = model.examine(frames)
    assert spans(result) == [(0, 12), (13, 26)]
    assert dice(result.masks, truth).min() > 0.8


def test_a_stack_of_unrelated_stills_gets_each_ones_own_mask(model):
    frames, _ = clip(scene((30 + 8 * n, 40 + 15 * n, 12), tissue=n) for n in range(5))
    result = model.examine(frames)
    np.testing.assert_array_equal(result.masks, list(map(model.segment, frames)))
    assert len(result.findings) == 5


def test_a_flicker_is_no_finding_but_is_never_passed_over_in_silence(model):
    alone = model.examine(clip(scene(*[RIGHT] * (n == 13)) for n in range(30))[0])
    assert (alone.outcome, alone.findings) == ("withheld", [])
    assert np.flatnonzero(alone.masks.any((1, 2))).tolist() == [13]
    beside = model.examine(clip(scene(LEFT, *[RIGHT] * (n == 13)) for n in range(30))[0])
    assert (beside.outcome, spans(beside)) == ("found", [(0, 29)])
    assert [frame.index for frame in beside.frames if "dropped" in frame.flags] == [13]
    assert not beside.masks[:, :, 80:].any()


@pytest.mark.parametrize(
    ("presences", "outcome"),
    [
        ([0.1] * 12, "none"),
        ([0.1] * 5 + [0.4] + [0.1] * 6, "none"),
        ([0.1] * 5 + [0.7] + [0.1] * 6, "withheld"),
        ([0.45] * 5 + [0.7] + [0.45] * 6, "withheld"),
        ([0.9] * 5 + [0.1] + [0.9] * 6, "found"),
    ],
)
def test_presence_is_steadied_but_a_frame_that_would_be_found_is_never_called_normal(
    model, presences, outcome
):
    assert with_presences(model, presences).examine(clip([scene(LEFT)] * 12)[0]).outcome == outcome


def test_a_larger_guess_on_undecided_frames_is_not_the_finding(model):
    frames, _ = clip([scene((50, 96, 26))] * 6 + [scene(RIGHT)] * 6 + [scene((50, 96, 26))] * 6)
    result = with_presences(model, [0.45] * 6 + [0.9] * 6 + [0.45] * 6).examine(frames)
    assert (spans(result), result.best_frame in range(6, 12)) == ([(6, 11)], True)
    assert "dropped" in result.flags


def test_some_frames_get_what_they_get_in_the_whole_cine(model):
    rng = np.random.default_rng(2)
    scan = api.open_scan(clip(scene(LEFT, shift=n, rng=rng) for n in range(8))[0])
    (some,) = model.examine_all([model.prepare(scan, [2, 7])])
    np.testing.assert_array_equal(some.masks, model.segment(scan)[[2, 7]])


@pytest.mark.parametrize("shape", [(2, 1, 9), (3, 700, 2), (4, 33, 500)])
def test_any_size_and_blank_frames_are_taken(model, shape):
    noise = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    assert model.segment(noise).shape == shape
    assert not model.segment(0 * noise).any()


def test_a_large_frames_mask_lies_where_a_stills_would(model):
    frame = np.pad(np.kron(scene(LEFT, RIGHT)[0], np.ones((4, 3), np.uint8)), ((90, 20), (30, 200)))
    assert dice(model.segment(np.stack([frame] * 3)), model.segment(frame)).min() > 0.98
