"""The default recipe, its encoder, and starting from an earlier model."""

import shutil
from pathlib import Path

import huggingface_hub.constants
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from monai.data import MetaTensor
from monai.losses import DiceLoss
from transformers import Dinov2Config, Dinov2Model

from sonoswitch import api
from sonoswitch.scripts.dataset.phantoms import Phantoms
from sonoswitch.scripts.networks.pretrained import PretrainedDinov2
from sonoswitch.scripts.ops.losses import UNKNOWN, imagewise_dice_and_entropy
from sonoswitch.scripts.training import budget
from sonoswitch.scripts.training.outline_statistics import has_empty_outline, one_region_is_the_rule
from tests.helpers import (
    SMALL_DINO,
    SMALL_ENCODER,
    last_weights,
    lesion,
    make_trainer,
    offline,
    read_json,
    read_png,
    read_rows,
    same_tensors,
    save,
    weights,
)

RANDOM_ENCODER = offline("switch") | {"amp": False}


@pytest.fixture
def published():
    """A tiny DINOv2 with random weights, saved in `weights/` by the library that publishes the real one."""
    torch.manual_seed(0)
    model = Dinov2Model(
        Dinov2Config(hidden_size=16, num_attention_heads=2, num_hidden_layers=4, image_size=518)
    )
    for parameter in model.parameters():
        parameter.data.add_(0.2 * torch.randn_like(parameter))
    model.save_pretrained("weights")
    return model.eval()


def test_the_encoder_equals_the_published_implementation(published):
    network, images = api.DinoSegmenter(width=16, heads=2, depth=4), torch.rand(2, 3, 42, 70)
    PretrainedDinov2(repository="", revision="", folder="weights").load_into(network)
    expected = published(images, output_hidden_states=True).hidden_states[1:]
    torch.testing.assert_close(network.encoder(images), list(expected), atol=1e-4, rtol=1e-4)


def test_the_segmenter_takes_any_size_and_compiles_to_torchscript():
    network, images = (
        api.DinoSegmenter(num_classes=3, screen_blocks=2, **SMALL_DINO).eval(),
        torch.rand(2, 1, 33, 50),
    )
    assert network(images).shape == (2, 3, 33, 50)
    torch.testing.assert_close(torch.jit.script(network)(images), network(images))


@pytest.mark.parametrize("recipe", ["switch", "supervised"])
def test_the_model_is_the_averaged_network_and_needs_no_download(published, train, recipe):
    run = train(recipe=recipe, weights_dir="weights", val_min_cases=10, **SMALL_ENCODER)
    shutil.rmtree("weights")
    blocks = api.load_model(run).network.encoder.blocks
    unchanged = [
        torch.equal(ours.expand.weight, theirs.mlp.fc1.weight)
        for ours, theirs in zip(blocks, published.encoder.layer, strict=True)
    ]
    assert unchanged == [True, False, False, False]
    for index, block in api.load_model(run).network.screen.blocks.items():
        assert torch.equal(block.expand.weight, published.encoder.layer[int(index)].mlp.fc1.weight)
    assert index == "3"
    assert same_tensors(
        weights(run), {k[8:]: v for k, v in last_weights(run).items() if k.startswith("teacher.")}
    )
    assert ("loss_pseudo" in read_json(run / "curves.json")) == (recipe == "switch")


def test_deeper_blocks_learn_faster_and_the_decoder_fastest(scans):
    trainer = make_trainer(dataset_dir=scans, **RANDOM_ENCODER, **{"optimizer#weight_decay": 0})
    network = trainer.method.network
    watched = [*(block.expand.weight for block in network.encoder.blocks), network.decoder.middle[0].weight]
    before = [weight.clone() for weight in watched]
    trainer.take_step(0)  # Adam's first step has the size of its rate, here a tenth of the full one.
    moved = [(weight - old).abs().max().item() for weight, old in zip(watched, before, strict=True)]
    assert moved == pytest.approx([0, 5e-6 * 0.85**2, 5e-6 * 0.85, 5e-6, 1e-4], rel=0.02)


def test_missing_weights_give_one_message_with_the_remedy(train, monkeypatch, tmp_path):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    for folder in (None, "."):
        with pytest.raises(
            api.UserError, match=r"dinov2-small/resolve/\w{40}/model.safetensors .* --weights_dir"
        ):
            train(recipe="switch", weights_dir=folder, **SMALL_ENCODER)


def test_the_weights_of_another_size_are_refused(published, train):
    with pytest.raises(api.UserError, match="does not fit"):
        train(recipe="switch", weights_dir="weights", **SMALL_ENCODER | {"network_def#width": 32})


def test_a_cpu_takes_the_steps_that_fit_the_recipes_minutes(train, monkeypatch):
    monkeypatch.setattr(budget, "_time_step", lambda *_: 500)
    assert read_json(train(**RANDOM_ENCODER, max_iters=None, cpu_minutes=30) / "run.json")["steps"] == 3


def test_imagewise_loss_equals_monais_and_ignores_unknown_pixels():
    torch.manual_seed(0)
    logits, target = torch.randn(2, 3, 6, 8, requires_grad=True), torch.randint(3, (2, 6, 8))
    dice = DiceLoss(include_background=False, softmax=True, to_onehot_y=True, smooth_nr=1, smooth_dr=1)
    expected = dice(logits, target[:, None]) + F.cross_entropy(logits, target)
    torch.testing.assert_close(imagewise_dice_and_entropy(logits, target).mean(), expected)
    target[0], target[1, :2] = UNKNOWN, UNKNOWN
    losses = imagewise_dice_and_entropy(logits, target)
    losses.sum().backward()
    assert losses[0] == 0
    assert torch.equal(logits.grad.any(1), target != UNKNOWN)


def test_self_training_mixes_each_image_with_its_own_label(scans):
    trainer = make_trainer(
        dataset_dir=scans, **RANDOM_ENCODER, **{"method_handlers#mss#probability": 1, "method#patch_share": 1}
    )
    trainer.take_step(3)
    batch, network = trainer.state.batch, trainer.method.network
    base, pairs = (
        batch["base"],
        [(batch["image_fds"], batch["label"]), (batch["unlabeled_fds"], batch["pseudo_label"])],
    )
    expected = sum(
        imagewise_dice_and_entropy(network(a * base + b * ~base), y_a * base + y_b * ~base).mean() / 2
        for (a, y_a), (b, y_b) in (pairs, pairs[::-1])
    )
    assert not base.all()
    torch.testing.assert_close(sum(next(trainer.method.losses(batch)).values()), expected)


def test_a_glimpse_of_all_patches_is_nearly_the_whole_view_and_one_of_half_encodes_half():
    torch.manual_seed(0)
    network, images, rows = api.DinoSegmenter(width=16, heads=2, depth=4), torch.rand(3, 1, 56, 84), []
    whole = network(images)
    network.encoder.blocks[0].register_forward_hook(lambda _, given, __: rows.append(len(given[0])))
    full, half = (network.glimpse(images, share, whole=1) for share in (1, 0.5))
    assert rows == [25 + 2 * 25, 25 + 2 * 13]
    torch.testing.assert_close(half[0], whole[0])
    assert (full - whole).abs().mean() < 0.5 * (half - whole).abs().mean()


@pytest.mark.parametrize(("threshold", "label"), [(0.4, 1), (0.5, 0)])
def test_the_teacher_marks_what_passes_the_threshold(scans, threshold, label):
    edits = {"strong_view": None, "pseudo_labels#threshold": threshold, "pseudo_labels#allow_empty": True}
    edits = {f"method_handlers#{id}": value for id, value in edits.items()}
    trainer = make_trainer(dataset_dir=scans, **RANDOM_ENCODER, **edits)
    trainer.method.teacher.decoder.head.weight.zero_()
    trainer.method.teacher.decoder.head.bias.copy_(torch.tensor([0.55, 0.45]).log())
    trainer.take_step(3)
    assert trainer.state.batch["pseudo_label"].unique().tolist() == [label]


def test_the_second_look_averages_the_probabilities_of_two_views_on_one_grid():
    def network(images):
        return torch.cat([0 * images, images if images.shape[-1] == 40 else 3 * images], dim=1)

    ramp = torch.linspace(-1, 1, 40).expand(1, 1, 24, 40)
    found = api.SecondLookInferer()(ramp, network).softmax(1)[:, 1:]
    torch.testing.assert_close(found, (ramp.sigmoid() + (3 * ramp).sigmoid()) / 2, atol=0.002, rtol=0)


@pytest.mark.parametrize(
    ("chances", "keep_best", "kept"), [((0.9, 0.7), False, 1), ((0.8, 0.7), False, 0), ((0.8, 0.7), True, 1)]
)
def test_doubted_regions_are_dropped(chances, keep_best, kept):
    first = torch.from_numpy(lesion()).float()
    chance = 0.01 + chances[0] * first + chances[1] * first.flip(0, 1) * (torch.arange(40) > 25)
    item = {"image": MetaTensor(first[None]), "pred": MetaTensor(torch.stack([1 - chance, chance]).log())}
    mask = api.SureRegionsd("pred", min_confidence=0.85, keep_best=keep_best)(item)["pred"]
    np.testing.assert_array_equal(mask[0], kept * first)


def test_outlines_show_what_masks_to_expect():
    single = torch.from_numpy(lesion()).repeat(9, 1, 1)
    single[:, 0, 0] = 1  # A slip of the pen.
    double = single | single.flip(1, 2)
    assert one_region_is_the_rule(torch.cat([single, single, double[:1]]))
    assert not one_region_is_the_rule(torch.cat([single, double[:2]]))
    assert [has_empty_outline(labels) for labels in (single, torch.cat([single, 0 * single[:1]]))] == [
        False,
        True,
    ]


@pytest.mark.parametrize(("has_normals", "label"), [(False, UNKNOWN), (True, 0)])
def test_a_teacher_that_finds_nothing_is_believed_only_if_some_outline_is_empty(scans, has_normals, label):
    folder = Path(shutil.copytree(scans, "scans"))
    for index in range(20, 30 if has_normals else 0):
        save(folder / f"synthetic_{index:03}_mask.png", np.zeros((120, 160), dtype=bool))
    trainer = make_trainer(dataset_dir=folder, **RANDOM_ENCODER, **{"method_handlers#strong_view": None})
    trainer.method.teacher.decoder.head.bias[0] = 1000
    trainer.take_step(3)
    assert trainer.state.batch["pseudo_label"].unique().tolist() == [label]


def test_init_model_starts_from_the_earlier_weights_and_keeps_the_test_honest(train, trained, scans):
    folder = Path(shutil.copytree(scans, "scans"))
    Phantoms(count=40, outlined=40, seed=11).write(folder)  # Ten old images gain outlines, and ten are new.
    run = train(
        dataset_dir=folder,
        init_model=trained,
        recipe="supervised-unet",
        learning_rate=1e-9,
        max_iters=1,
        seed=5,
    )
    torch.testing.assert_close(weights(run)["head.weight"], weights(trained)["head.weight"])
    before, after = (
        {row["input"]: row["split"] for row in read_rows(r / "split.csv")} for r in (trained, run)
    )
    assert before.items() <= after.items()
    assert list(after.values()).count("test") == 4


def test_init_model_remembers_what_it_trained_on(train, trained, scans, new_scans):
    run = train(dataset_dir=new_scans, init_model=trained)
    metrics = read_json(api.run("evaluation", dataset_dir=scans, model=run) / "metrics.json")
    assert (metrics["cases"], metrics["trained_on"]["cases"]) == (2, 16)
    folder = Path(shutil.copytree(scans, "listed"))
    (folder / "train.txt").write_text("synthetic_000.png")
    (folder / "test.txt").write_text("synthetic_025.png")
    with pytest.raises(api.UserError, match=r"synthetic_025.png: --init_model trained on this held-out"):
        train(dataset_dir=folder, init_model=trained)


def test_init_model_takes_a_new_class(train, trained, new_scans):
    folder = Path(shutil.copytree(new_scans, "scans"))
    save(folder / "synthetic_000_mask.png", 2 * read_png(folder / "synthetic_000_mask.png").astype(np.uint8))
    run = train(dataset_dir=folder, init_model=trained, learning_rate=1e-9)
    assert len(weights(run)["head.bias"]) == 3
    torch.testing.assert_close(
        weights(run)["encoder.0.conv1.weight"], weights(trained)["encoder.0.conv1.weight"]
    )
