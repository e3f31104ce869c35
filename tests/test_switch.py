"""The engine's real Switch step, against the literal one."""

import copy
from contextlib import nullcontext

import pytest
import torch

from tests import literal
from tests.helpers import make_trainer, read_png, same_tensors, save
from tests.tape import joining_passes

NO_DROPOUT = {"network_def#dropout": [0] * 5}


def twin(plain, tuned):
    plain.to(next(tuned.parameters()).dtype)
    plain.load_state_dict(dict(zip(plain.state_dict(), tuned.state_dict().values(), strict=True)))
    return plain


def literal_networks(method, num_classes):
    student = twin(literal.PlainUNet(num_classes, dropout=[0] * 5), method.network)
    return student, twin(literal.plain_projector(num_classes), method.projector), copy.deepcopy(student)


def record_gradients(*modules):
    gradients = {}
    for parameter in (parameter for module in modules for parameter in module.parameters()):
        parameter.register_post_accumulate_grad_hook(lambda p: gradients.update({p: p.grad.clone()}))
    return lambda: torch.cat([gradients[p].flatten() for module in modules for p in module.parameters()])


def relative_error(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


def in_double_precision(trainer):
    """In float32, rounding alone flips a few ReLUs and moves even the literal gradient by over 1e-4."""
    load = trainer.batches.load
    trainer.batches.load = lambda *args, **keywords: {
        name: tensor.double() if tensor.is_floating_point() else tensor
        for name, tensor in load(*args, **keywords).items()
    }
    trainer.method.double()
    return trainer


def flat(module):
    return torch.cat([parameter.detach().flatten() for parameter in module.parameters()])


@pytest.mark.parametrize(
    ("num_classes", "size", "ratio", "passes"),
    [(2, [64, 96], 0.0175, nullcontext), (3, [48, 32], 0.2, nullcontext), (3, [48, 32], 0.2, joining_passes)],
)
def test_self_training_matches_the_literal_loss_and_gradients(
    scans, tmp_path, num_classes, size, ratio, passes
):
    for path in sorted(scans.glob("*.png")):
        pixels = read_png(path).astype("uint8")
        if "mask" in path.name:
            pixels[60:] *= num_classes - 1
        save(tmp_path / "scans" / path.name, pixels)
    options = {"method#pretraining_share": 0, "method_handlers#fds#ratio": ratio, **NO_DROPOUT}
    trainer = in_double_precision(make_trainer(dataset_dir=tmp_path / "scans", image_size=size, **options))
    student, projector, teacher = literal_networks(trainer.method, num_classes)
    tuned_gradients = record_gradients(trainer.method.network), record_gradients(trainer.method.projector)
    literal_gradients = record_gradients(student), record_gradients(projector)

    with passes():
        loss = trainer.take_step(0)["loss"]
    batch = trainer.state.batch
    inputs = batch["image"], batch["label"], batch["unlabeled"], batch["base"], ratio
    expected = literal.self_training_loss(student, projector, teacher, *inputs)
    expected.backward()

    assert batch["pseudo_label"].any()
    assert batch["label"].max() == num_classes - 1
    assert relative_error(loss, expected.detach()) < 1e-9
    for found, wanted in zip(tuned_gradients, literal_gradients, strict=True):
        assert relative_error(found(), wanted()) < 1e-9


def test_pretraining_matches_the_literal_loss_and_optimiser(scans):
    trainer = make_trainer(steps=8, dataset_dir=scans, **NO_DROPOUT)
    student, _, _ = literal_networks(trainer.method, 2)
    start = flat(student)
    optimizer = torch.optim.SGD(student.parameters(), lr=0.05, momentum=0.9, weight_decay=1e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=2)
    for step in range(2):
        loss = trainer.take_step(step)["loss"]
        expected = literal.pretraining_loss(
            student, *map(trainer.state.batch.get, ("image", "label", "base"))
        )
        optimizer.zero_grad()
        expected.backward()
        optimizer.step()
        schedule.step()
        assert relative_error(loss, expected.detach()) < 1e-4
    assert relative_error(flat(trainer.method.network) - start, flat(student) - start) < 1e-2


def test_teacher_starts_as_the_student_then_averages_only_parameters(scans):
    trainer = make_trainer(dataset_dir=scans)
    student, teacher = trainer.method.network, trainer.method.teacher
    trainer.take_step(0)
    pretrained = flat(student)
    trainer.take_step(1)
    torch.testing.assert_close(flat(teacher), 0.99 * pretrained + 0.01 * flat(student), atol=1e-6, rtol=0)
    assert teacher.training
    assert not same_tensors(dict(teacher.named_buffers()), dict(student.named_buffers()))


def test_without_mss_nothing_is_mixed(scans):
    trainer = make_trainer(dataset_dir=scans, **{"method_handlers#mss": None})
    seen = []
    trainer.method.network.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    trainer.take_step(1)
    assert torch.equal(seen[0], trainer.state.batch["unlabeled"][:2])
    assert torch.equal(seen[2], trainer.state.batch["image"][2:])
