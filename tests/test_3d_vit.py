"""Swin-UNet, CTAugment and the losses of 3D-ViT."""

import math
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from scipy import ndimage
from transformers import SwinConfig, SwinForImageClassification

from sonoswitch import api
from sonoswitch.scripts.config import recipes
from sonoswitch.scripts.config.options import WORKFLOWS
from sonoswitch.scripts.config.request import Request
from sonoswitch.scripts.config.training import Training
from sonoswitch.scripts.networks.pretrained import PretrainedSwin
from sonoswitch.scripts.networks.projector import Projector
from sonoswitch.scripts.networks.published_names import from_swin
from sonoswitch.scripts.networks.swin import Block
from sonoswitch.scripts.ops.consistency import spread_gate
from sonoswitch.scripts.ops.contrast import dense_info_nce
from sonoswitch.scripts.training.handlers.ct_augment import CTAugmentHandler
from sonoswitch.scripts.transforms.ct_operations import STRONG_OPERATIONS
from tests.formulas import RAMP, assert_total, dice, s
from tests.helpers import SMALL_SWIN, TINY, lesion, make_trainer, offline, picture, training_config


def size(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.fixture
def published():
    """A tiny Swin with random weights, saved in `weights/` by the library that publishes the real one."""
    torch.manual_seed(0)
    model = SwinForImageClassification(SwinConfig(embed_dim=8, num_heads=SMALL_SWIN["heads"]))
    for parameter in model.parameters():
        parameter.data.add_(0.2 * torch.randn_like(parameter))
    model.save_pretrained("weights")
    return model.eval()


def test_parameter_counts():
    class Anything(dict):
        def __missing__(self, name):
            return torch.zeros(1)

    with torch.device("meta"):
        network = api.SwinUNet(num_classes=4)
    loaded = {
        name: p.numel() for name, p in network.named_parameters() if from_swin(name, Anything()) is not None
    }
    copied = sum(count for name, count in loaded.items() if name.startswith("decoder"))
    assert (size(network), sum(loaded.values()) - copied, copied) == (27_168_420, 20_413_386, 4_669_434)
    assert size(Block(96, 3, shifted=True, drop_rate=0)) == 12 * 96**2 + 13 * 96 + 169 * 3
    assert size(Projector(num_classes=4, final_convolution=False)) == 1512
    rates = [block.drop_rate for stage in (*network.encoder, *network.decoder) for block in stage.blocks]
    assert np.multiply(rates, 35) == pytest.approx([0, 1, 2, 3, 4, 5, 6, 7, 4, 5, 2, 3, 0, 1], abs=1e-5)


def test_the_encoder_equals_the_published_implementation_without_its_later_blocks(published):
    network, images = api.SwinUNet(**SMALL_SWIN).eval(), torch.rand(1, 1, 224, 224)
    PretrainedSwin(repository="", revision="", folder="weights").load_into(network)
    del published.swin.encoder.layers[2].blocks[2:]
    expected = published.swin(images.repeat(1, 3, 1, 1)).last_hidden_state
    torch.testing.assert_close(network.encode(images)[-1].flatten(2).mT, expected, atol=1e-4, rtol=1e-4)
    ours, theirs = network.decoder[0].blocks[1].expand.weight, network.encoder[2].blocks[1].expand.weight
    assert (torch.equal(ours, theirs), ours.data_ptr() == theirs.data_ptr()) == (True, False)


def expanded(layer, tokens, side, factor):
    """Swin-UNet's patch expanding of (1, side * side, C) tokens, by PyTorch's pixel shuffle."""
    spread = F.linear(tokens, layer.spread.weight).view(1, side, side, factor**2, -1)
    shuffled = F.pixel_shuffle(spread.permute(0, 4, 3, 1, 2).flatten(1, 2), factor)
    return layer.norm(shuffled.flatten(2).mT)


def test_the_decoder_equals_one_of_the_published_blocks_and_pixel_shuffles(published):
    network, images = api.SwinUNet(num_classes=3, **SMALL_SWIN).eval(), torch.rand(1, 1, 224, 224)
    PretrainedSwin(repository="", revision="", folder="weights").load_into(network)
    del published.swin.encoder.layers[2].blocks[2:]
    encoded = published.swin(images.repeat(1, 3, 1, 1), output_hidden_states=True)
    tokens = encoded.last_hidden_state
    for stage, level, side in zip(network.decoder, (2, 1, 0), (14, 28, 56), strict=True):
        skip = encoded.hidden_states[level]
        tokens = stage.join(torch.cat([expanded(stage.enlarge, tokens, side // 2, 2), skip], -1))
        for block in published.swin.encoder.layers[level].blocks:
            tokens = block(tokens, (side, side))[0].view_as(tokens)
    maps = expanded(network.enlarge, network.norm(tokens), 56, 4).mT.view(1, -1, 224, 224)
    expected = F.conv2d(maps, network.head.weight[:, :, None, None])
    torch.testing.assert_close(network(images), expected, atol=1e-4, rtol=1e-4)


def test_two_swins_start_with_equal_encoders_and_other_heads(published, scans):
    options = offline("cess-vit") | {"weights_dir": "weights"}
    del options["initial_weights"]
    config = training_config(dataset_dir=scans, **options)
    training = Training.built(config)
    first, second = training.trainer.method.candidates().values()
    for weights, networks in training.starts:
        weights.load_into(*networks)
    assert torch.equal(first.encoder[1].blocks[0].qkv.weight, second.encoder[1].blocks[0].qkv.weight)
    assert not torch.equal(first.head.weight, second.head.weight)


def test_swin_unet_takes_any_size_and_compiles_to_torchscript():
    network, images = api.SwinUNet(num_classes=3, **SMALL_SWIN).eval(), torch.rand(2, 1, 37, 70)
    assert network(images).shape == (2, 3, 37, 70)
    torch.testing.assert_close(torch.jit.script(network)(images), network(images))


@pytest.mark.parametrize(
    ("chances", "label"),
    [((0.01, 0.5, 0.48, 0.01), 1), ((0.1, 0.7, 0.1, 0.1), 0), ((0.06, 0.94), 0), ((0.04, 0.96), 1)],
)
def test_the_spread_gate(chances, label):
    labels, passed = spread_gate([torch.tensor(chances).view(1, -1, 1, 1)] * 2, 0.95)
    assert (labels.item(), passed.item()) == (label, bool(label))


def test_constant_maps_give_the_log_of_their_positions():
    maps = torch.rand(1, 16, 1, 1).expand(1, 16, 56, 56)
    assert dense_info_nce(maps, maps, temperature=0.07, norm=1).item() == pytest.approx(8.0507, abs=1e-3)


def by_position(query, key):
    q, k = (F.normalize(maps.flatten(2), p=1, dim=1) for maps in (query, key.detach()))
    return -(q.mT @ k / 0.07).log_softmax(2).diagonal(dim1=1, dim2=2).mean()


def by_image(query, key):
    return (
        -(F.cosine_similarity(query.flatten(1)[:, None], key.flatten(1), dim=2) / 0.1)
        .log_softmax(1)
        .diag()
        .mean()
    )


@pytest.mark.parametrize("reading", ["code", "paper"])
def test_the_loss_equals_its_formula(scans, reading):
    options = (
        TINY
        | offline("3d-vit")
        | {"dataset_dir": scans, "method#threshold": (limit := 0.7 if reading == "code" else 0.6)}
    )
    options |= {"num_classes": 3} if reading == "code" else {}  # Two would leave the unsure pixels out.
    files = [Path("3d-vit-paper")] if reading == "paper" else []
    trainer = Training.built(recipes.training_config(Request(WORKFLOWS["training"], files, options))).trainer
    trainer.set_steps(4)
    trainer.take_step(2)
    m, batch = trainer.method.eval(), trainer.state.batch
    assert all(p.requires_grad == (reading == "paper") for p in m.projectors.parameters())

    def formula():
        x, u, strong = (
            [f(batch[name]) for f in (m.network, m.peer)]
            for name in ("image", "unlabeled", "unlabeled_strong")
        )
        spreads = [(p - p.amin(1, True)) / p.amax(1, True) for p in (logits.softmax(1) for logits in u)]
        votes = sum(torch.where(spread > limit, spread, 0) for spread in spreads)
        guess, passed, (h, average) = votes.argmax(1), votes.any(1), (m.projectors, m.average_projectors)
        assert 0 < passed.float().mean() < 1
        loss = sum(2 * s(logits, batch["label"]) for logits in x)
        if reading == "code":
            loss += RAMP * sum(dice(logits, guess) + F.cross_entropy(logits, guess) for logits in strong)
            across = sum(by_position(average[k](u[k]), h[1 - k](strong[1 - k])) for k in (0, 1))
            return loss + RAMP * by_position(h[0](x[0]), h[1](x[1])) + 0.1 * RAMP * across
        loss += RAMP * sum(
            2 * s(logits.movedim(1, 0)[None, :, passed], guess[None, passed]) for logits in strong
        )
        across = sum(by_image(h[k](strong[k]), average[k](u[k]).detach()) for k in (0, 1))
        return loss + RAMP * by_image(h[0](x[0]), h[1](x[1])) + 0.1 * RAMP**2 * across

    assert_total(m, batch, formula)


def test_policies_follow_the_depth_schedule_and_never_hold_an_operation_three_times():
    handler, rng = CTAugmentHandler(), np.random.default_rng(0)
    for progress, depths in ((0.3, [{3, 4}, {2, 3, 4}]), (0.5, [{2, 3, 4}] * 2), (0.7, [{2}] * 2)):
        sides = list(zip(*(handler.draw(progress, rng) for _ in range(150)), strict=True))
        assert [set(map(len, side)) for side in sides] == depths
        assert [len({name for policy in side for name, _ in policy}) for side in sides] == [7, 9]
        names = [[name for name, _ in policy] for side in sides for policy in side]
        assert max(own.count(name) for own in names for name in own) <= 2


def test_a_bin_with_a_hopeless_loss_is_no_longer_drawn_after_17_updates():
    handler, rng, seen = CTAugmentHandler(), np.random.default_rng(0), []
    for update in range(1, 18):
        handler.rate([("rotate", [0.5])], loss=9)
        if update >= 16:
            policies = (handler.draw(0, rng)[0] for _ in range(300))
            seen.append(any(n == "rotate" and int(17 * m[0]) == 8 for policy in policies for n, m in policy))
    assert seen == [True, False]


@pytest.mark.parametrize("name", CTAugmentHandler().weak)
@pytest.mark.parametrize("relative", [False, True])
def test_a_weak_operation_moves_the_outline_with_its_image_and_invents_no_class(name, relative):
    operation, mask = CTAugmentHandler(relative_translation=relative).weak[name], 3 * lesion()
    image, label = (
        np.asarray(operation(source, [0.6, 0.3], None))
        for source in (Image.fromarray(picture()), Image.fromarray(mask).convert("P"))
    )
    assert set(np.unique(label)) == {0, 3}
    assert ((image > 135) == (label > 0)).mean() > 0.99
    assert np.array_equal(label, mask) == (
        name == "identity" or (name.startswith("translate") and not relative)
    )


@pytest.mark.parametrize(
    "name", ["autocontrast", "smooth", "blur", "brightness", "contrast", "sharpness", "colour"]
)
def test_a_strong_operation_is_the_blend_that_it_should_be(name):
    x, level = picture() // 2 + 10.0, 0.8
    smooth = ndimage.convolve(x, np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]]) / 13)
    ring = ndimage.convolve(x, np.pad(np.zeros((3, 3)), 1, constant_values=1) / 16)
    towards = {"autocontrast": 255 * (x - x.min()) / np.ptp(x), "smooth": smooth, "blur": ring}
    away = {"brightness": 0, "contrast": x.mean(), "sharpness": smooth, "colour": x}
    share = level if name in towards else 1 - (0.1 + 1.9 * level)
    expected = ((1 - share) * x + share * (towards | away)[name]).clip(0, 255)
    found = np.asarray(STRONG_OPERATIONS[name](Image.fromarray(x.astype(np.uint8)), [level], None))
    np.testing.assert_allclose(found[2:-2, 2:-2], expected[2:-2, 2:-2], atol=2)


def test_one_policy_serves_a_whole_pass_and_is_then_rated(scans):
    trainer = make_trainer(5, dataset_dir=scans, **offline("3d-vit"), **{"train#handlers": []})
    handler, used = trainer.handlers[0], []
    draw, handler.draw = handler.draw, lambda *given: used.append(draw(*given)) or used[-1]
    trainer.run()
    assert used[:5] == [used[0]] * 5 != used[1:6]  # Four steps pass over 16 outlines; the fifth draw rates.
    mean_loss = np.mean([loss for _, loss in trainer.curves.series["loss"][:4]])
    name, (level, *_) = next(step for step in used[0][1] if [n for n, _ in used[0][1]].count(step[0]) == 1)
    assert handler.scores[name][0][int(17 * level)] == pytest.approx(0.99 + 0.01 * max(0, 1 - mean_loss / 4))
    assert math.isclose(sum(handler.scores[name][0]), 17, abs_tol=0.01)
