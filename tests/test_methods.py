import copy
import io
import json
from pathlib import Path

import pytest
import torch
from ignite.engine import Events

from sonoswitch import api
from sonoswitch.scripts.config.parser import read_config
from sonoswitch.scripts.training.handlers.validation import BestWeightsHandler
from sonoswitch.scripts.training.optimizer import UpdateRunner
from sonoswitch.scripts.training.trainer import MethodTrainer
from tests.helpers import (
    BUNDLE,
    PHANTOM,
    SMALL_ENCODER,
    SMALL_SWIN,
    last_weights,
    make_trainer,
    offline,
    read_json,
    same_tensors,
    training_config,
)

RECIPES = [path.stem for path in sorted((BUNDLE / "configs/recipes").glob("*.yaml"))]
NO_DROPOUT = {"network_def#dropout": [0] * 5}


def smallest(recipe):
    """Networks of two levels, where only the wiring is tested."""
    options = {
        id: [1, 2] if id.endswith("#heads") and value == SMALL_SWIN["heads"] else value
        for id, value in offline(recipe).items()
    }
    if not any(id.startswith("network_def#") for id in options):
        options |= {"network_def#widths": [8, 8], "network_def#dropout": [0.1, 0.1]}
    return options | ({"method#discriminator#width": 4} if recipe in ("dan", "caa-vit") else {})


def method_and_batch(scans, recipe):
    trainer = make_trainer(dataset_dir=scans, recipe=recipe, **NO_DROPOUT)
    trainer.take_step(2)
    return trainer.method, trainer.state.batch


def test_a_users_recipe_inherits_nothing_from_the_default_one(train):
    recipe = read_config(BUNDLE / "configs/recipes/switch-unet.yaml")
    recipe |= read_config(BUNDLE / "configs/recipes/supervised-unet.yaml")
    for id in ("extends", "recipe", "method_handlers", "initial_weights", "cpu_minutes"):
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
def test_every_recipe_trains_three_classes_in_bfloat16_and_stores_a_model_that_opens(train, recipe):
    run = train(
        amp=True,
        num_classes=3,
        max_iters=3,
        labeled_batch=2,
        unlabeled_batch=2,
        holdout=0.1,
        **smallest(recipe),
    )
    assert api.load_model(run).segment(PHANTOM).shape == PHANTOM.shape
    assert [step for step, _ in read_json(run / "curves.json")["loss"]] == [1, 2, 3]
    assert read_json(run / "model/configs/metadata.json")["provenance"]["recipe"] == recipe


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_recipe_resumes_exactly_from_its_snapshot(scans, recipe):
    options = {"dataset_dir": scans, "train#handlers": [], "labeled_batch": 2, "unlabeled_batch": 2}
    options |= {"labeled_batch": 8} if recipe == "3d-vit" else {}  # So that CTAugment ends a pass.
    whole, resumed = (make_trainer(4, **options, **smallest(recipe)) for _ in range(2))
    saved = io.BytesIO()
    whole.add_event_handler(Events.ITERATION_COMPLETED(once=3), lambda: torch.save(whole.snapshot(), saved))
    whole.run()
    resumed.restore(torch.load(io.BytesIO(saved.getvalue())))
    resumed.run()
    assert same_tensors(whole.method.state_dict(), resumed.method.state_dict())


@pytest.mark.parametrize("recipe", sorted(set(RECIPES) - {"ss-net", "3d-vit"}))
def test_a_step_never_reads_a_value_back_from_the_device(scans, recipe, monkeypatch):
    """Tensors on the meta device have no values, so anything that would wait for a GPU raises there."""
    config = training_config(
        dataset_dir=scans, **smallest(recipe), **{"optimizer": "$lambda p: torch.optim.Adam(p)"}
    )
    monkeypatch.setattr(MethodTrainer, "autocast", lambda _: torch.enable_grad())
    trainer = config.given(device=torch.device("meta"))["train#trainer"]
    trainer.set_steps(4)
    monkeypatch.setattr(torch.optim.Adam, "step", lambda self: None)
    for step in {trainer.plan.spans[0].steps[0], trainer.plan.spans[-1].steps[0]}:
        assert trainer.take_step(step)["loss"].is_meta


def test_supervised_training_ignores_unlabelled_images(scans, train, tmp_path):
    for path in scans.iterdir():
        if int(path.stem.split("_")[1]) < 20:
            (tmp_path / "outlined").mkdir(exist_ok=True)
            (tmp_path / "outlined" / path.name).write_bytes(path.read_bytes())
    runs = [train(recipe="supervised-unet", dataset_dir=folder) for folder in (scans, tmp_path / "outlined")]
    assert same_tensors(*map(last_weights, runs))


def test_each_dan_update_changes_only_its_own_network(scans):
    method, batch = method_and_batch(scans, "dan")
    networks = [method.network, method.discriminator]
    for index, update in enumerate(method.updates()):
        before = copy.deepcopy([network.state_dict() for network in networks])
        UpdateRunner(update, torch.device("cpu"), torch.enable_grad)(batch)
        changed = [
            not same_tensors(old, network.state_dict()) for old, network in zip(before, networks, strict=True)
        ]
        assert changed == [index == 0, index == 1]
        assert all(parameter.grad is None for parameter in method.parameters())


def test_when_the_other_architecture_wins_the_model_is_that_one(train, monkeypatch):
    monkeypatch.setattr(
        BestWeightsHandler, "_score", lambda _, network: isinstance(network, api.SwinUNet) / 2
    )
    run = train(**offline("cross-teaching"))
    peer = {name[5:]: value for name, value in last_weights(run).items() if name.startswith("peer.")}
    assert same_tensors(api.load_model(run).network.state_dict(), peer)


def test_a_method_takes_another_network_or_says_why_not(train):
    small = {f"network_def#{name}": value for name, value in SMALL_SWIN.items()} | {"initial_weights": None}
    for options in (
        small | {"network": "swin-unet"},
        SMALL_ENCODER | {"network": "dinov2-small", "initial_weights": None},
    ):
        network = api.load_model(train(recipe="unimatch-v2", max_iters=1, **options)).network
        assert not isinstance(network, api.UNet)
    with pytest.raises(api.UserError, match="leave out --network"):
        train(recipe="cct", **options)
