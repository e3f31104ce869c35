import numpy as np
import pytest
import torch
from monai import metrics
from scipy import ndimage, stats

from sonoswitch.scripts.data.cases import Case
from sonoswitch.scripts.evaluation.metrics import Score, mean_dice, score_mask
from sonoswitch.scripts.evaluation.summary import ScoredCase, summarize
from tests.helpers import lesion


def blobs(rng):
    return ndimage.gaussian_filter(rng.normal(size=(3, 40, 64)), (0, 3, 3)).argmax(0).astype(np.uint8)


def scored(scores, groups=None):
    groups = range(len(scores)) if groups is None else groups
    return [
        ScoredCase(Case(name="", masks=(), fingerprint="", group=str(g)), [0], s)
        for g, s in zip(groups, scores, strict=True)
    ]


@pytest.mark.parametrize("seed", range(8))
def test_scores_equal_monais(seed):
    rng = np.random.default_rng(seed)
    masks = blobs(rng), blobs(rng)
    pair = [torch.from_numpy(np.stack([mask == 1, mask == 2]))[None] for mask in masks]
    expected = [
        metrics.compute_dice(*pair),
        metrics.compute_iou(*pair),
        metrics.compute_hausdorff_distance(*pair, include_background=True, percentile=95),
        metrics.compute_average_surface_distance(*pair, include_background=True, symmetric=True),
    ]
    score = score_mask(*masks)
    assert [score.dice, score.iou, score.hd95, score.asd] == pytest.approx(
        [e.mean().item() for e in expected], rel=1e-5
    )
    assert mean_dice(*masks) == pytest.approx(score.dice)


def test_misses_count_and_false_alarms_are_a_rate_of_their_own():
    truth = lesion((30, 40))
    empty = np.zeros_like(truth)
    pairs = [(truth, truth), (empty, truth), (truth, empty), *[(empty, empty)] * 3]
    summary = summarize(scored([score_mask(*pair) for pair in pairs]))
    assert [summary[name]["mean"] for name in ("dice", "iou", "hd95", "asd")] == [0.5, 0.5, 25, 25]
    assert [summary[name] for name in ("cases", "misses", "empty_cases", "false_alarm_rate")] == [
        2,
        1,
        4,
        0.25,
    ]


def test_intervals_match_the_normal_one_and_copies_do_not_narrow_them():
    values = np.random.default_rng(0).normal(0.7, 0.1, 200)
    scores = [Score(truth_px=1, predicted_px=1, dice=v, iou=v, hd95=v, asd=v) for v in values]
    expected = stats.norm.interval(0.95, values.mean(), stats.sem(values))
    for cases in (scored(scores), scored(scores * 4, [*range(200)] * 4)):
        dice = summarize(cases)["dice"]
        assert (dice["ci_low"], dice["ci_high"]) == pytest.approx(expected, abs=0.002)


def test_what_cannot_be_measured_is_empty():
    assert summarize([])["dice"] == {"mean": None, "ci_low": None, "ci_high": None}
    assert summarize(scored([score_mask(lesion(), lesion())]))["dice"] == {
        "mean": 1,
        "ci_low": None,
        "ci_high": None,
    }
