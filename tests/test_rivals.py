"""Each comparison method's loss against its formula, written out with MONAI's and PyTorch's own losses."""

import math
from itertools import permutations

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from ignite.engine import Events
from monai.engines import IterationEvents
from torch import nn

from sonoswitch.scripts.ops import perturbations
from sonoswitch.scripts.ops.consistency import peer_loss, pixel_entropy, sharpened
from sonoswitch.scripts.ops.exchange import displace_patches, swap_low_frequencies
from sonoswitch.scripts.ops.losses import UNKNOWN, dice_loss
from sonoswitch.scripts.training.events import StepEvents
from sonoswitch.scripts.training.handlers.validation import BestWeightsHandler
from sonoswitch.scripts.transforms.boxes import NoiseBox, draw_boxes
from tests.formulas import RAMP, SOFT_DICE, W, assert_total, dice, s
from tests.helpers import make_trainer, offline


def s_within(logits, label, region):
    return s(logits[:, :, region], label[:, region])


def peers(outputs, loss):
    return sum(loss(pupil, tutor.argmax(1)) for pupil, tutor in permutations(outputs, 2))


def noise(images):
    return images + (0.1 * torch.randn_like(images)).clamp(-0.2, 0.2)


def mixup(teacher, u, beta):
    share = torch.distributions.Beta(beta, beta).sample((2, 1, 1, 1))
    target = share * teacher(u[:2]).softmax(1) + (1 - share) * teacher(u[2:]).softmax(1)
    return share * u[:2] + (1 - share) * u[2:], target


@pytest.fixture
def halfway(scans):
    """A method and its batch in mid-run. In eval mode, no pass depends on how images are batched."""

    def build(recipe, **options):
        trainer = make_trainer(8, dataset_dir=scans, **offline(recipe) | options)
        for step in (3, 4):
            trainer.take_step(step)
        batch = trainer.state.batch | {"progress": torch.tensor(0.5)}
        for name, module in trainer.method.named_modules():
            if name.endswith("head") and module.bias is not None:  # So that both classes are predicted.
                nn.init.zeros_(module.bias)
                module.weight.data *= 30
        return trainer.method.eval(), batch, batch["image"], batch["label"], batch["unlabeled"]

    return build


def test_mean_teacher(halfway):
    m, batch, x, y, u = halfway("mean-teacher", **{"method#final_weight": 1000})
    error = lambda: F.mse_loss(m.network(u).softmax(1), m.teacher(noise(u)).softmax(1))  # noqa: E731
    assert_total(m, batch, lambda: s(m.network(x), y) + 1000 * RAMP * error())
    assert next(m.losses(batch | {"progress": torch.tensor(0.03)}))["consistency"] == 0


def test_the_standard_teacher_is_a_copy_after_one_step_and_then_an_average(scans):
    trainer = make_trainer(dataset_dir=scans, recipe="mean-teacher")
    student, teacher, history = trainer.method.network.head.bias, trainer.method.teacher.head.bias, []
    for step in range(3):
        trainer.take_step(step)
        history.append(student.detach().clone())
        torch.testing.assert_close(teacher, torch.stack(history).mean(0), rtol=1e-6, atol=1e-8)
    assert not teacher.requires_grad


def test_ua_mt(halfway):
    m, batch, x, y, u = halfway("ua-mt")
    m.teacher.head.weight *= 10

    def formula():
        mean = sum(m.teacher(noise(u)).softmax(1) for _ in range(8)) / 8
        certain = -(mean * (mean + 1e-6).log()).sum(1, keepdim=True) < (0.75 + 0.25 * RAMP) * math.log(2)
        assert certain.any()
        errors = (m.network(u).softmax(1) - m.teacher(noise(u)).softmax(1)) ** 2
        return s(m.network(x), y) + W * (certain * errors).sum() / (2 * certain.sum())

    assert_total(m, batch, formula)
    m.teacher.head.weight.zero_()
    assert next(m.losses(batch | {"progress": torch.tensor(0.0)}))["consistency"] == 0


def test_the_swin_teacher_keeps_its_stochastic_depth(halfway):
    m, *_, u = halfway("uamt-vit")
    assert not torch.equal(m.train().teacher(u), m.teacher(u))


def test_advent(halfway):
    m, batch, x, y, u = halfway("advent")

    def formula():
        chances = m.network(torch.cat([x, u])).softmax(1)
        return s(m.network(x), y) + W * -(chances * (chances + 1e-6).log2()).sum(1).mean()

    assert_total(m, batch, formula)
    extremes = torch.tensor([[0.25] * 4, [1, 0, 0, 0]])
    assert (pixel_entropy(extremes) / math.log(4)).tolist() == pytest.approx([1, 0], abs=1e-4)


def test_ict(halfway, monkeypatch):
    m, batch, x, y, u = halfway("ict", **{"method#final_weight": 1000})

    def formula():
        mixed, target = mixup(m.teacher, u, 0.2)
        return s(m.network(x), y) + 1000 * RAMP * F.mse_loss(m.network(mixed).softmax(1), target)

    assert_total(m, batch, formula)
    m.teacher.load_state_dict(m.network.state_dict())
    monkeypatch.setattr(
        torch.distributions.Beta, "sample", lambda _, shape: torch.tensor([0.0, 1]).view(shape)
    )
    assert next(m.losses(batch))["consistency"] < 1e-8


@pytest.mark.parametrize("adversarial", [0.5, 0])
def test_caa_vit(halfway, adversarial):
    m, batch, x, y, u = halfway("caa-vit", **{"method#adversarial_weight": adversarial})

    def formula():
        mixed, target = mixup(m.teacher, u, 0.2)
        chances, logits = m.network(mixed).softmax(1), m.network(x)
        fooled = F.cross_entropy(m.discriminator(chances, mixed), torch.tensor([1, 1]))
        unsupervised = F.mse_loss(chances, target) + adversarial * fooled
        return 1.5 * (2 * dice(logits, y) + F.cross_entropy(logits, y)) + W * unsupervised

    assert_total(m, batch, formula)


def test_dan(halfway):
    m, batch, x, y, u = halfway("dan")
    images, sides = torch.cat([x, u]), torch.tensor([1] * 4 + [0] * 4)
    fooled = lambda: F.cross_entropy(m.discriminator(m.network(u).softmax(1), u), sides[:4])  # noqa: E731
    assert_total(m, batch, lambda: s(m.network(x), y) + W * fooled())
    expected = F.cross_entropy(m.discriminator(m.network(images).softmax(1), images), sides)
    torch.testing.assert_close(next(m.discriminator_losses(batch))["discriminator"], expected)


def test_dcn(halfway):
    m, batch, x, y, u = halfway("dcn", **{"method#final_weight": 100})

    def formula():
        turns = int(torch.randint(4, ()))
        assert turns
        a, b = m.network(u.rot90(turns, (2, 3))).softmax(1), m.network(u).softmax(1).rot90(turns, (2, 3))
        return s(m.network(x), y) + 100 * RAMP * (F.mse_loss(a.detach(), b) + F.mse_loss(a, b.detach())) / 2

    assert_total(m, batch, formula)
    m.network = nn.Conv2d(1, 2, 1)
    assert max(next(m.losses(batch))["consistency"] for _ in range(12)) < 1e-10


@pytest.mark.parametrize(
    ("recipe", "loss", "count"),
    [("cps", F.cross_entropy, 2), ("cross-teaching", dice, 2), ("cess-vit", dice, 2), ("tvl", dice, 3)],
)
def test_peers_whichever_is_first(halfway, recipe, loss, count):
    m, batch, x, y, u = halfway(recipe)
    networks = [m.network, m.peer, m.third][:count]
    assert not torch.allclose(m.network(u), m.peer(u))
    for _ in range(2):
        assert_total(
            m, batch, lambda: sum(s(f(x), y) for f in networks) + W * peers([f(u) for f in networks], loss)
        )
        m.network, m.peer = m.peer, m.network


def test_a_peers_labels_carry_no_gradient():
    first, second = torch.randn(2, 2, 3, 4, 5).unbind()
    (slope,) = torch.autograd.grad(peer_loss([first.requires_grad_(), second], dice_loss), first)
    torch.testing.assert_close(slope, torch.autograd.grad(dice(first, second.argmax(1)), first)[0])


@pytest.mark.parametrize(
    ("recipe", "options", "count"),
    [
        ("cct", {}, 3_712_504),
        *[("mc-net", {"method#decoders": k}, n) for k, n in ((2, 2_577_044), (3, 3_210_054), (4, 3_843_064))],
        ("abd", {}, 2 * 1_813_474),
    ],
)
def test_parameter_counts(scans, recipe, options, count):
    method = make_trainer(dataset_dir=scans, recipe=recipe, **options).method
    assert sum(p.numel() for p in method.parameters() if p.requires_grad) == count


def test_cct(halfway):
    m, batch, x, y, u = halfway("cct", **{"method#final_weight": 10})

    def calmed(z):
        mean = z.mean(1, keepdim=True)
        return z * (mean < mean.flatten(1).amax(1).view(-1, 1, 1, 1) * torch.empty(()).uniform_(0.7, 0.9))

    def formula():
        maps = m.network.encode(torch.cat([x, u]))
        changes = (
            lambda z: z * torch.empty_like(z[:1]).uniform_(0.7, 1.3),
            lambda z: F.dropout(z, 0.3),
            calmed,
        )
        outputs = [m.network(torch.cat([x, u]))]
        outputs += [
            decoder([change(z) for z in maps]) for decoder, change in zip(m.decoders, changes, strict=True)
        ]
        errors = sum(F.mse_loss(outputs[0][4:].softmax(1), other[4:].softmax(1)) for other in outputs[1:])
        return sum(s(logits[:4], y) for logits in outputs) / 4 + 10 * RAMP * errors / 3

    assert_total(m, batch, formula)
    m.perturbations, m.decoders = (
        [torch.clone] * 3,
        nn.ModuleList([nn.Sequential(m.network.decoder, m.network.head)] * 3),
    )
    assert next(m.losses(batch))["consistency"] == 0


def test_mc_net(halfway):
    m, batch, x, y, u = halfway("mc-net", **{"method#decoders": 3})

    def formula():
        both = torch.cat([x, u])
        outputs = [m.network(both), *(decoder(m.network.encode(both)) for decoder in m.decoders)]
        pairs = permutations([logits.softmax(1) for logits in outputs], 2)
        errors = sum(F.mse_loss(p, q**10 / (q**10 + (1 - q) ** 10)) for p, q in pairs)
        return sum(dice(logits[:4], y) / 2 for logits in outputs) + W * errors

    assert_total(m, batch, formula)
    assert sharpened(torch.tensor([0, 0.5, 0.6, 1])).tolist() == pytest.approx([0, 0.5, 0.983, 1], abs=1e-3)


def test_ss_net(halfway):
    m, batch, x, y, u = halfway("ss-net", **{"method#separation_weight": 10})
    both = torch.cat([x, u])

    def unit(d):
        return d / d.flatten(1).norm(dim=1).view(-1, 1, 1, 1)

    def separation(z, classes):
        e = m.predictor(m.projector(z.movedim(1, -1)[classes == 1]))
        a, bank = m.scorers[0](e.detach()).sigmoid(), m.banks[0]
        return (a / a.mean() * (1 - F.cosine_similarity(e[:, None], bank, dim=-1))).mean() / 2

    def formula():
        z = m.network.decoder(m.network.encode(both))
        logits = m.network.head(z)
        found, target = logits.argmax(1), logits.softmax(1).detach()
        right = m.projector(z[:4].movedim(1, -1)[(found[:4] == 1) & (y == 1)])
        lowest = m.scorers[0](right)[:, 0].sort().values[:32]
        torch.testing.assert_close(
            F.normalize(right[m.scorers[0](right)[:, 0] <= lowest[-1]]).mean(0),
            m.banks[0].mean(0),
            atol=1e-3,
            rtol=0,
        )
        probe = (10 * unit(torch.rand_like(both) - 0.5)).requires_grad_()
        (slope,) = torch.autograd.grad(SOFT_DICE(m.network(both + probe).softmax(1), target), probe)
        smoothness = SOFT_DICE(m.network(both + 6 * unit(slope)).softmax(1), target)
        return dice(logits[:4], y) + W * (
            smoothness + 10 * (separation(z[:4], y) + separation(z[4:], found[4:]))
        )

    with torch.no_grad():
        logits = m.network(both)
        m.network.head.bias[1] -= (logits[:, 1] - logits[:, 0]).quantile(0.1)
    assert_total(m, batch, formula)
    change = m.worst_change(both, m.network(both).softmax(1).detach())
    assert change.flatten(1).norm(dim=1).tolist() == pytest.approx([6] * 8, rel=1e-4)
    assert all(parameter.grad is None for parameter in m.parameters())
    m.banks.zero_()
    nothing = m.separation(torch.rand(4, 32, 48, 16), y)
    slopes = torch.autograd.grad(nothing, [*m.scorers.parameters(), *m.projector.parameters()])
    assert not any(value.any() for value in (nothing, *slopes))
    before = m.network.encoder[0].norm1.num_batches_tracked.item()
    list(m.train().losses(batch))
    assert m.network.encoder[0].norm1.num_batches_tracked == before + 1


def copy_paste(network, batch, view=""):
    base = batch["base"]
    x, y, u, guess = (batch[name + view] for name in ("image", "label", "unlabeled", "pseudo_label"))
    images = torch.cat([base * u[:2] + ~base * x[:2], base * x[2:] + ~base * u[2:]])
    first, second = (logits := network(images)).chunk(2)
    loss = 0.5 * s_within(first, guess[:2], base) + s_within(first, y[:2], ~base)
    return loss + s_within(second, y[2:], base) + 0.5 * s_within(second, guess[2:], ~base), images, logits


def test_bcp(halfway):
    m, batch, x, y, _ = halfway("bcp")
    base = batch["base"]
    assert_total(m, batch, lambda: copy_paste(m.network, batch)[0])
    batch["label"] = torch.cat([torch.where(base, 1 - y[:2], y[:2]), y[2:]])
    assert_total(m, batch, lambda: copy_paste(m.network, batch | {"label": y})[0])

    def pretraining():
        logits = m.network(base * x[:2] + ~base * x[2:])
        return s_within(logits, y[:2], base) + s_within(logits, y[2:], ~base)

    assert_total(m, {"image": x, "label": y, "base": base}, pretraining)


def test_both_students_and_the_teacher_start_from_the_best_pretrained_weights(scans, monkeypatch):
    trainer = make_trainer(8, dataset_dir=scans, recipe="abd", output_dir="run")
    method, scores, first, at_start = trainer.method, iter([0.9] + [0.1] * 20), [], []
    monkeypatch.setattr(BestWeightsHandler, "_score", lambda *_: next(scores))
    trainer.add_event_handler(
        IterationEvents.MODEL_COMPLETED, lambda: first.append(method.network.head.bias.tolist())
    )
    networks = (method.network, method.peer, method.teacher)
    trainer.add_event_handler(
        StepEvents.STAGE_STARTED, lambda: at_start.append([n.head.bias.tolist() for n in networks])
    )
    trainer.add_event_handler(Events.ITERATION_COMPLETED(once=3), trainer.terminate)
    trainer.run()
    assert at_start[1] == [first[0]] * 3 != [first[1]] * 3


def test_random_boxes_keep_their_limits_and_noise_blanks_the_label():
    rng = np.random.default_rng(0)
    boxes = draw_boxes(200, (100, 100), rng)
    areas, ratios = boxes.mean((1, 2)), boxes.any(2).sum(1) / boxes.any(1).sum(1)
    assert 0.017 < areas.min() < 0.3 < areas.max() <= 0.4
    assert 0.27 < ratios.min() < 1 < ratios.max() < 3.7
    views = NoiseBox()({"image": torch.full((3, 1, 24, 40), 0.5), "label": torch.full((3, 24, 40), 2)}, rng)
    assert torch.equal(views["image"][:, 0] == 0.5, views["label"] == 2)
    assert views["image"].unique().tolist() == [0, 0.5, 1]


def test_bcps_box_at_256_px(scans):
    trainer = make_trainer(
        dataset_dir=scans, recipe="bcp", image_size=256, labeled_batch=2, unlabeled_batch=2
    )
    trainer.take_step(0)
    assert (~trainer.state.batch["base"]).sum() == 170**2


@pytest.mark.parametrize("recipe", ["abd", "beta-fft"])
def test_two_students(halfway, recipe):
    m, batch, *_ = halfway(recipe)

    def formula():
        losses, views, logits = zip(
            copy_paste(m.network, batch), copy_paste(m.peer, batch, "_strong"), strict=True
        )
        traded = displace_patches(views, logits, 0.5) if recipe == "abd" else swap_low_frequencies(*views)
        loss = sum(losses) + peers(logits, dice) + peers([m.network(traded), m.peer(traded)], dice)
        for view in ("", "_strong") if recipe == "beta-fft" else ():
            mixed, target = mixup(m.teacher, batch[f"unlabeled{view}"], 0.1)
            loss += s(m.network(batch[f"image{view}"]), batch[f"label{view}"])
            loss += 0.5 * RAMP * F.mse_loss(m.network(mixed).softmax(1), target)
        return loss

    assert not torch.equal(batch["unlabeled"], batch["unlabeled_strong"])
    assert_total(m, batch, formula)


@pytest.mark.parametrize("skip", [0, 1])
def test_displacement_overwrites_the_least_confident_cell_with_a_confident_one(skip):
    torch.manual_seed(0)
    views, logits = torch.rand(2, 3, 1, 17, 24).unbind(), torch.randn(2, 3, 3, 17, 24).unbind()
    boxes = [(..., slice(4 * r, 4 * r + 4), slice(6 * c, 6 * c + 6)) for r in range(4) for c in range(4)]
    expected = torch.stack(views)
    for own, image in ((own, image) for own in range(2) for image in range(3)):
        sure = [[logits[v][image][box].softmax(0).amax(0).mean() for box in boxes] for v in (own, 1 - own)]
        kinds = [[logits[v][image][box].mean((1, 2)).softmax(0) for box in boxes] for v in (own, 1 - own)]
        worst, best = min(range(16), key=sure[0].__getitem__), sorted(range(16), key=sure[1].__getitem__)[-4:]
        unlike = {n: F.kl_div(kinds[1][n].log(), kinds[0][worst], reduction="sum") for n in best}
        donor = best[-1] if skip else min(unlike, key=unlike.get)
        expected[own, image][boxes[worst]] = views[1 - own][image][boxes[donor]]
    torch.testing.assert_close(displace_patches(views, logits, skip), expected.flatten(0, 1))


def test_swapping_low_frequencies():
    first, second = torch.rand(2, 2, 1, 256, 256).unbind()
    band = F.pad(torch.ones(60, 60), [98] * 4)
    low = [
        torch.fft.ifft2(torch.fft.ifftshift(band) * torch.fft.fft2(view)).abs() for view in (first, second)
    ]
    one, other = swap_low_frequencies(first, second).chunk(2)
    torch.testing.assert_close(one, first - low[0] + low[1])
    torch.testing.assert_close(one + other, first + second)
    torch.testing.assert_close(swap_low_frequencies(first, first), torch.cat([first, first]))


@pytest.mark.parametrize(("recipe", "views"), [("fixmatch", 1), ("unimatch-v2", 2)])
def test_fixmatch_and_unimatch_divide_by_all_pixels(halfway, recipe, views):
    m, batch, x, y, strong = halfway(recipe)
    assert (len(strong), batch["pseudo_label"].unique().tolist()) == (4 * views, [UNKNOWN])
    assert list(m.losses(batch))[1]["pseudo"] == 0
    guess = batch["pseudo_label"] = torch.randint(-1, 2, (4 * views, 32, 48))

    def formula():
        maps = m.network.encode(strong)
        logits = m.network.decode(perturbations.complementary_dropout(maps) if views > 1 else maps, strong)
        costs = F.cross_entropy(logits, guess.clamp(min=0), reduction="none") * (guess >= 0)
        return (s(m.network(x), y) + sum(part.mean() for part in costs.chunk(views)) / views) / 2

    assert_total(m, batch, formula)


def test_complementary_dropout_sums_to_two_and_spares_half_the_images():
    small, wide, same = perturbations.complementary_dropout([torch.ones(12, n, 1, 1) for n in (16, 64, 64)])
    for factors in (small, wide):
        assert (factors[:6] + factors[6:]).eq(2).all()
        assert (factors[:6].flatten(1).eq(1).all(1).sum(), factors.unique().tolist()) == (3, [0, 1, 2])
    assert torch.equal(wide, same)


def test_only_confident_pixels_get_a_label_and_cutmix_moves_it_with_its_pixels(scans):
    cutmix = {"_target_": "sonoswitch.scripts.transforms.boxes.CutMix", "probability": 1}
    trainer = make_trainer(
        dataset_dir=scans, recipe="fixmatch", **{"method_handlers#strong_view#augmentation": cutmix}
    )
    trainer.method.teacher.forward = lambda images: torch.cat([0 * images, 20 * (images - 0.3)], dim=1)
    trainer.take_step(0)
    chance = (20 * (trainer.state.batch["unlabeled"][:, 0] - 0.3)).sigmoid()
    expected = torch.where(chance >= 0.95, 1, torch.where(chance <= 0.05, 0, UNKNOWN))
    assert torch.equal(trainer.state.batch["pseudo_label"], expected)
    assert expected.unique().tolist() == [UNKNOWN, 0, 1]
