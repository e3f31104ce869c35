"""Ignored pixels count in no loss and no score."""

import numpy as np
import pytest
import torch

from sonoswitch import api
from sonoswitch.scripts.evaluation.metrics import mean_dice, score_mask
from sonoswitch.scripts.ops import losses
from tests.helpers import checked, lesion, make_trainer, offline, read_rows, save, texture

IGNORED = np.zeros((24, 40), dtype=np.uint8)
IGNORED[:, 28:] = 1


def outlined(count):
    for seed in range(count):
        save(f"scans/{seed}.png", texture(seed, (24, 40)))
        save(f"scans/{seed}_mask.png", lesion() + 255 * IGNORED)


@pytest.mark.parametrize(
    "name", ["dice_and_entropy", "imagewise_dice_and_entropy", "dice_loss", "cross_entropy"]
)
def test_no_gradient_reaches_an_ignored_pixel(name):
    logits = torch.randn(2, 3, 24, 40, generator=torch.Generator().manual_seed(0), requires_grad=True)
    target = torch.tensor(lesion() - IGNORED.astype(int)).expand(2, -1, -1)
    getattr(losses, name)(logits, target).sum().backward()
    np.testing.assert_array_equal(logits.grad.any(1).all(0), 1 - IGNORED)
    assert not logits.grad[..., 28:].any()


@pytest.mark.parametrize("recipe", ["switch-unet", "ss-net", "3d-vit"])
def test_ignored_pixels_reach_the_method_as_unknown(recipe):
    outlined(4)
    trainer = make_trainer(dataset_dir="scans", **offline(recipe))
    trainer.take_step(2)
    assert trainer.state.batch["label"].unique().tolist() == [-1, 0, 1]
    assert trainer.batches.dataset.num_classes == 2


@pytest.mark.parametrize("seed", range(3))
def test_scores_are_those_of_the_picture_without_its_ignored_part(seed):
    truth, predicted = lesion() - IGNORED.astype(np.int8), np.roll(lesion(), seed + 1, 1)
    expected = score_mask(predicted[:, :28], lesion()[:, :28])
    predicted |= IGNORED * np.random.default_rng(seed).integers(3, size=IGNORED.shape, dtype=np.uint8)
    assert score_mask(predicted, truth) == expected
    assert mean_dice(predicted, truth) == expected.means["dice"] < 1


def test_a_tools_marks_on_ignored_pixels_cost_nothing_and_a_wholly_ignored_image_is_unlabelled():
    outlined(3)
    save("scans/2_mask.png", 2 + 0 * IGNORED)
    for seed in range(3):
        save(f"theirs/{seed}.png", 255 * (lesion() + IGNORED))
    options = {"classes": "lesion=1,ignore=2+255"}
    rows = read_rows(api.run("evaluation", dataset_dir="scans", pred_dir="theirs", **options) / "cases.csv")
    assert [(float(row["dice"]), int(row["predicted_px"])) for row in rows] == [(1, lesion().sum())] * 2
    assert [case.name for case in checked(**options).split.with_role("hidden")] == ["2.png"]
