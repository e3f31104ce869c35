import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from monai.losses import DiceLoss

from sonoswitch.scripts.ops import regions
from sonoswitch.scripts.ops.contrast import dense_info_nce
from sonoswitch.scripts.ops.fds import switch_amplitudes
from sonoswitch.scripts.ops.losses import dice_and_entropy
from sonoswitch.scripts.ops.mss import draw_base_mask
from sonoswitch.scripts.ops.schedules import gaussian_ramp, polynomial_decay
from tests import literal


@pytest.mark.parametrize("seed", range(12))
def test_fds_equals_the_full_fft(seed):
    rng = np.random.default_rng(seed)
    shape, ratio = ((256, 256), 0.0175) if seed == 0 else (rng.integers(9, 90, size=2), rng.uniform(0, 0.6))
    x, u = torch.from_numpy(rng.random((2, 3, 1, *shape), dtype=np.float32))
    found, expected = switch_amplitudes(x, u, ratio=ratio), literal.frequency_switch(x, u, ratio)
    torch.testing.assert_close(list(found), expected, atol=2e-5, rtol=0)


def test_fds_gives_a_black_frame_its_partners_brightness():
    lit, darkened = switch_amplitudes(torch.zeros(1, 1, 20, 30), torch.full((1, 1, 20, 30), 0.4), ratio=0.2)
    torch.testing.assert_close(lit, torch.full_like(lit, 0.4))
    torch.testing.assert_close(darkened, torch.zeros_like(lit))


@pytest.mark.parametrize(("width", "temperature"), [(16, 0.07), (5, 0.5), (8, 0.03)])
def test_info_nce_equals_the_full_matrix(width, temperature):
    torch.manual_seed(width)
    query, key = (torch.randn(3, width, 9, 14, requires_grad=True) for _ in range(2))
    found, expected = (
        dense_info_nce(query, key, temperature=temperature),
        literal.contrastive(query, key, temperature),
    )
    gradient, key_gradient = torch.autograd.grad(found, [query, key], allow_unused=True)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(gradient, torch.autograd.grad(expected, query)[0], atol=1e-6, rtol=1e-4)
    assert key_gradient is None


def test_info_nce_of_constant_maps_is_the_log_of_their_area():
    maps = torch.ones(2, 16, 6, 7)
    assert dense_info_nce(maps, maps, temperature=0.07).item() == pytest.approx(math.log(42), rel=1e-5)


def test_segmentation_loss_equals_monais_dice_plus_cross_entropy():
    torch.manual_seed(0)
    logits, target = torch.randn(3, 4, 7, 9), torch.randint(4, (3, 7, 9))
    dice = DiceLoss(softmax=True, to_onehot_y=True, squared_pred=True, batch=True)(logits, target[:, None])
    torch.testing.assert_close(dice_and_entropy(logits, target), (dice + F.cross_entropy(logits, target)) / 2)


def test_an_empty_region_costs_nothing():
    logits, target = torch.randn(2, 2, 5, 6), torch.ones(2, 5, 6, dtype=torch.long)
    assert dice_and_entropy(logits, target, torch.zeros(1, 5, 6, dtype=torch.bool)).tolist() == [0]


def test_patches_have_their_sides_and_reach_everywhere():
    masks = [draw_base_mask((16, 32), [0.5], np.random.default_rng(seed)) for seed in range(300)]
    assert {((~mask).any(1).sum(), (~mask).any(0).sum()) for mask in masks} == {(8, 16)}
    assert (~np.stack(masks)).any(0)[:-1, :-1].all()


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("largest", [regions.largest_by_scan, regions.largest_by_merging])
def test_largest_regions_equal_the_literal_filter(seed, largest, monkeypatch):
    monkeypatch.setattr(regions, "largest_by_scan", largest)
    rng = np.random.default_rng(seed)
    shape = (3, *rng.integers(2, 70, size=2))
    labels = torch.from_numpy(rng.choice(3, size=shape, p=[0.45, 0.42, 0.13]))  # Class 1 barely percolates.
    labels[0] = 0
    assert torch.equal(regions.keep_largest_regions(labels, 3), literal.largest_components(labels))


def test_merging_follows_the_longest_winding_region():
    snake = torch.zeros(256, 256, dtype=torch.bool)
    snake[::2] = snake[1::4, -1] = snake[3::4, 0] = True
    planes = torch.stack([snake, snake.T, snake.flip(0), snake.T.flip(1)])
    assert torch.equal(regions.largest_by_merging(planes), planes)


def test_schedules_pass_through_their_published_values():
    assert gaussian_ramp(torch.tensor([0, 0.004, 0.5, 1])).tolist() == pytest.approx(
        [0.0067, 0.0067, 0.2865, 1], abs=1e-4
    )
    assert polynomial_decay(0.5) == pytest.approx(0.5359, abs=1e-4)
