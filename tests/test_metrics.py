import statistics

import numpy as np
import pytest
import torch
from monai import metrics
from scipy import ndimage, stats

from sonoswitch.scripts.dataset.cases import Case
from sonoswitch.scripts.evaluation.metrics import METRICS, RATES, Score, mean_dice, score_mask
from sonoswitch.scripts.evaluation.scoring import ScoredCase
from sonoswitch.scripts.evaluation.summary import summarize, summarize_in_full
from tests.helpers import lesion


def blobs(rng):
    return ndimage.gaussian_filter(rng.normal(size=(3, 40, 64)), (0, 3, 3)).argmax(0).astype(np.uint8)


def scored(scores, groups=None, **facts):
    groups = range(len(scores)) if groups is None else groups
    return [
        ScoredCase(case=Case(name="", masks=(), fingerprint="", group=str(g)), frames=[0], score=s, **facts)
        for g, s in zip(groups, scores, strict=True)
    ]


@pytest.mark.parametrize("seed", range(8))
def test_scores_equal_monais(seed):
    rng = np.random.default_rng(seed)
    masks = blobs(rng), blobs(rng)
    pair = [torch.from_numpy(np.stack([mask == 1, mask == 2]))[None] for mask in masks]
    expected = {"dice": metrics.compute_dice(*pair), "iou": metrics.compute_iou(*pair)}
    for unit, spacing in (("", None), ("_mm", (0.3, 0.1))):
        options = {"include_background": True, "spacing": spacing}
        expected[f"hd95{unit}"] = metrics.compute_hausdorff_distance(*pair, percentile=95, **options)
        expected[f"asd{unit}"] = metrics.compute_average_surface_distance(*pair, symmetric=True, **options)
    counts = metrics.get_confusion_matrix(*(masks.float() for masks in pair))
    expected |= {name: metrics.compute_confusion_matrix_metric(name, counts) for name in RATES}
    score = score_mask(*masks, spacing_mm=(0.3, 0.1))
    for number in (1, 2):
        wanted = {name: value[0, number - 1].item() for name, value in expected.items()}
        assert score.by_class[number] == pytest.approx(wanted, rel=1e-5)
    assert mean_dice(*masks) == pytest.approx(expected["dice"].mean().item()) == score.means["dice"]


def test_a_missed_frame_of_a_cine_costs_the_diagonal_and_a_missed_slice_one_step():
    truth = np.stack([lesion((30, 40))] * 2)
    found = truth * np.uint8([1, 0])[:, None, None]
    assert score_mask(found, truth).means["hd95"] == 25
    assert score_mask(found, truth, slices=[4, 5]).means["hd95"] == 1


def test_subgroups_and_the_agreement_on_size():
    def square(split):
        return np.pad(np.ones((split, split), dtype=np.uint8), (0, 20 - split))

    small = scored([score_mask(square(3), square(2))], [0], scanner="A", pixel_mm2=2)
    large = scored([score_mask(square(n), square(n)) for n in (9, 5)], [1, 2], scanner="B", pixel_mm2=1)
    summary = summarize_in_full(large + small, ["background", "cyst"])
    assert {name: part["dice"]["mean"] for name, part in summary["by_scanner"].items()} == {
        "A": 8 / 13,
        "B": 1,
    }
    assert [(name, part["dice"]["mean"]) for name, part in summary["by_size"].items()] == [
        ("Small: 8 to 8 mm²", 8 / 13),
        ("Medium: 25 to 25 mm²", 1),
        ("Large: 81 to 81 mm²", 1),
    ]
    reach = 1.96 * statistics.stdev([10, 0, 0])
    limits = {"unit": "mm²", "bias": 10 / 3, "low": 10 / 3 - reach, "high": 10 / 3 + reach}
    assert (summary["size_agreement"], list(summary["by_class"])) == (pytest.approx(limits), ["cyst"])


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
    scores = [
        Score(truth_px=1, predicted_px=1, by_class={1: dict.fromkeys(METRICS + RATES, v)}) for v in values
    ]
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
