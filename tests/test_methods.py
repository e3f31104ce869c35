import copy
import json
import math
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from monai.losses import DiceCELoss

from sonoswitch import api
from sonoswitch.scripts.engine.optimizer import UpdateRunner
from sonoswitch.scripts.workflows.config import read_config
from sonoswitch.scripts.workflows.fitting import build_trainer
from tests.helpers import (
    BUNDLE,
    last_weights,
    make_trainer,
    offline,
    read_json,
    same_tensors,
    training_config,
)

RECIPES = [path.stem for path in sorted((BUNDLE / "configs/recipes").glob("*.yaml"))]
NO_DROPOUT = {"network_def#dropout": [0] * 5}


def supervised_loss(logits, label):
    return (
        DiceCELoss(softmax=True, to_onehot_y=True, squared_pred=True, batch=True)(logits, label[:, None]) / 2
    )


def method_and_batch(scans, recipe):
    trainer = make_trainer(dataset_dir=scans, recipe=recipe, **NO_DROPOUT)
    trainer.take_step(2)
    return trainer.method, trainer.state.batch


def test_a_users_recipe_inherits_nothing_from_the_default_one(train):
    recipe = read_config(BUNDLE / "configs/recipes/supervised-unet.yaml")
    for id in ("recipe", "method_handlers", "initial_weights", "amp", "cpu_minutes"):
        del recipe[id]
    Path("for_Jane.json").write_text(json.dumps(recipe))
    run = train(recipe="for_Jane.json")
    assert run.name.endswith("-custom")
    assert same_tensors(last_weights(run), last_weights(train(recipe="supervised-unet")))
    del recipe["optimizer"]
    Path("for_Jane.json").write_text(json.dumps(recipe))
    with pytest.raises(api.UserError, match="must also set: optimizer"):
        train(recipe="for_Jane.json")


@pytest.mark.parametrize("recipe", ["switch", "switch-unet"])
@pytest.mark.parametrize("handler", ["ema", "pseudo_labels"])
def test_a_handler_that_the_method_needs_cannot_be_dropped(train, recipe, handler):
    with pytest.raises(api.UserError, match=f"without method_handlers#{handler}"):
        train(**offline(recipe), **{f"method_handlers#{handler}": None})


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("amp", [False, True])
def test_every_recipe_trains_and_stores_a_model(train, recipe, amp):
    run = train(amp=amp, **offline(recipe))
    assert [step for step, _ in read_json(run / "curves.json")["loss"]] == [1, 2, 3, 4]
    assert read_json(run / "model/configs/metadata.json")["provenance"]["recipe"] == recipe


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_step_never_reads_a_value_back_from_the_device(scans, recipe, monkeypatch):
    """Tensors on the meta device have no values, so anything that would wait for a GPU raises there."""
    config = training_config(
        dataset_dir=scans, **offline(recipe), **{"optimizer": "$lambda p: torch.optim.Adam(p)"}
    )
    config.put("device", torch.device("meta"))
    trainer = build_trainer(config)
    trainer.set_steps(4)
    monkeypatch.setattr(trainer, "autocast", torch.enable_grad)
    monkeypatch.setattr(torch.optim.Adam, "step", lambda self: None)
    for step in range(4):
        assert trainer.take_step(step)["loss"].is_meta


def test_supervised_training_ignores_unlabelled_images(scans, train, tmp_path):
    for path in scans.iterdir():
        if int(path.stem.split("_")[1]) < 20:
            (tmp_path / "outlined").mkdir(exist_ok=True)
            (tmp_path / "outlined" / path.name).write_bytes(path.read_bytes())
    runs = [train(recipe="supervised-unet", dataset_dir=folder) for folder in (scans, tmp_path / "outlined")]
    assert same_tensors(*map(last_weights, runs))


def test_cps_loss_equals_its_formula_whichever_peer_is_first(scans):
    method, batch = method_and_batch(scans, "cps")
    a, b = (
        network(torch.cat([batch["image"], batch["unlabeled"]])) for network in (method.network, method.peer)
    )
    expected = supervised_loss(a[:4], batch["label"]) + supervised_loss(b[:4], batch["label"])
    expected += (
        0.1
        * math.exp(-1.25)
        * (F.cross_entropy(a[4:], b[4:].argmax(1)) + F.cross_entropy(b[4:], a[4:].argmax(1)))
    )
    assert not torch.allclose(a, b)
    for _ in range(2):
        torch.testing.assert_close(sum(next(method.losses(batch)).values()), expected)
        method.network, method.peer = method.peer, method.network


def test_dan_losses_equal_their_formulas(scans):
    method, batch = method_and_batch(scans, "dan")
    images, judge = torch.cat([batch["image"], batch["unlabeled"]]), method.discriminator.eval()
    logits = method.network(images)
    fooled = F.cross_entropy(
        judge(logits[4:].softmax(1), batch["unlabeled"]), torch.ones(4, dtype=torch.long)
    )
    found = next(method.losses(batch))
    torch.testing.assert_close(found["supervised"], supervised_loss(logits[:4], batch["label"]))
    torch.testing.assert_close(found["adversarial"], 0.1 * math.exp(-1.25) * fooled)
    found = next(method.discriminator_losses(batch))
    verdicts = judge(method.network.eval()(images).softmax(1), images)
    torch.testing.assert_close(
        found["discriminator"], F.cross_entropy(verdicts, torch.tensor([1] * 4 + [0] * 4))
    )


def test_each_dan_update_changes_only_its_own_network(scans):
    method, batch = method_and_batch(scans, "dan")
    networks = [method.network, method.discriminator]
    for index, update in enumerate(method.updates()):
        before = copy.deepcopy([network.state_dict() for network in networks])
        UpdateRunner(update, torch.device("cpu"))(batch, torch.enable_grad)
        changed = [
            not same_tensors(old, network.state_dict()) for old, network in zip(before, networks, strict=True)
        ]
        assert changed == [index == 0, index == 1]
        assert all(parameter.grad is None for parameter in method.parameters())
