from pathlib import Path

import numpy as np
import pytest
import torch
from mlflow import MlflowClient

from sonoswitch import api
from sonoswitch.scripts.config import recipes
from sonoswitch.scripts.config.contenders import read_contenders
from sonoswitch.scripts.config.options import WORKFLOWS
from sonoswitch.scripts.config.request import Request
from sonoswitch.scripts.training.trainer import MethodTrainer
from tests.helpers import BUNDLE, TINY, read_json, read_rows

SMALL = {name: value for name, value in TINY.items() if name not in ("recipe", "val_min_cases")}
OVERLAYS = sorted(path.stem for path in (BUNDLE / "configs/overlays").iterdir())


def test_recipes_and_seeds_share_a_split_resume_and_are_paired_and_nested(scans, new_scans, monkeypatch):
    uri = f"sqlite:///{Path('mlflow.db').absolute()}"
    options = SMALL | {"dataset_dir": scans, "external_dir": new_scans, "tracking_uri": uri}
    options |= {
        "recipes": "supervised-unet,mean-teacher",
        "labeled_ratios": "0.25",
        "shared": {"checkpoint_seconds": 0},
    }
    steps, train_on = [], MethodTrainer._train_on

    def counted(trainer, batch):
        steps.append(trainer.step)
        if len(steps) == 7:
            raise KeyboardInterrupt
        return train_on(trainer, batch)

    monkeypatch.setattr(MethodTrainer, "_train_on", counted)
    with pytest.raises(KeyboardInterrupt):
        api.run("compare", **options)
    output = api.run("compare", seeds=[0, 1], **options)
    assert len(steps) == 4 * 4 + 1
    alone, taught = read_rows(output / "table.csv")
    runs = {name: sorted((output / "runs" / name).iterdir()) for name in ("supervised-unet", "mean-teacher")}
    assert len({(run / "split.csv").read_text() for own in runs.values() for run in own}) == 1
    dice = {
        name: [read_json(run / "metrics.json")["dice"]["mean"] for run in own] for name, own in runs.items()
    }
    expected = {"dice": np.mean(dice["mean-teacher"]), "dice_sd": np.std(dice["mean-teacher"], ddof=1)}
    expected |= {
        "gain": expected["dice"] - np.mean(dice["supervised-unet"]),
        "outlines": 6,
        "runs": 2,
        "steps": 4,
    }
    outside = (api.run("evaluation", dataset_dir=new_scans, model=run) for run in runs["mean-teacher"])
    expected["external_dice"] = np.mean(
        [read_json(path / "metrics.json")["dice"]["mean"] for path in outside]
    )
    assert {name: float(taught[name]) for name in expected} == pytest.approx(expected)
    assert (taught["baseline"], alone["gain"]) == ("supervised-unet", "")
    client = MlflowClient(uri)
    logged = client.search_runs([client.get_experiment_by_name("sonoswitch").experiment_id])
    (parent,) = (run for run in logged if run.info.run_name == "compare")
    assert [run.data.tags.get("mlflow.parentRunId") for run in logged].count(parent.info.run_id) == 4
    assert ({run.info.status for run in logged}, client.search_model_versions()) == ({"FINISHED"}, [])


def test_folds_score_every_outlined_case(scans):
    output = api.run("compare", dataset_dir=scans, recipes="supervised-unet", folds=2, **SMALL)
    assert [read_rows(output / "table.csv")[0][name] for name in ("runs", "cases", "outlines")] == [
        "2",
        "20",
        "10",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipes": "bcp,bpc"}, "no recipe 'bpc'"),
        ({"recipes": "bcp:resnet"}, "no network 'resnet'"),
        ({"recipes": "bcp,cct:swin-unet"}, "leave out --network"),
        ({"shared": {"init_model": "earlier"}}, "cannot set init_model"),
        ({"holdout": 0}, "Give --folds"),
        ({"external_dir": "itself"}, "in --dataset_dir too"),
    ],
)
def test_a_mistake_stops_before_any_training(scans, options, message):
    Path("itself").symlink_to(scans)
    with pytest.raises(api.UserError, match=message):
        api.run("compare", dataset_dir=scans, **SMALL | {"recipes": "bcp"} | options)
    assert not list(Path().glob("runs/*/runs"))


@pytest.mark.parametrize("name", OVERLAYS)
def test_every_packaged_overlay_builds_its_methods(name):
    if "table" in name:
        request = Request(WORKFLOWS["compare"], [Path(name)], {})
        configs = [
            recipes.training_config(contender.request(0))
            for contender in read_contenders(request.config(), request)
        ]
    else:
        configs = [recipes.training_config(Request(WORKFLOWS["training"], [Path(name)], {}))]
    assert len({str(config.content) for config in configs}) == len(configs)
    for config in (config.given(num_classes=2) for config in configs):
        with torch.device("meta"):
            config["method"].check_batch(config["labeled_batch"], config["unlabeled_batch"])
        assert set(config["method"].required_handlers) <= config["method_handlers"].keys()
