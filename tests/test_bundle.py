"""The configs do the wiring, and MONAI's own tools can use them."""

import json
from pathlib import Path

import monai.bundle
import numpy as np
import pytest
import torch
import yaml
from monai.bundle import ConfigParser, ConfigWorkflow

from sonoswitch import __version__, api
from sonoswitch.scripts.commands import monai_entry
from sonoswitch.scripts.config import recipes
from sonoswitch.scripts.config.arguments import parse_arguments
from sonoswitch.scripts.config.options import WORKFLOWS
from sonoswitch.scripts.config.parser import read_config
from sonoswitch.scripts.config.request import Request
from tests.helpers import BUNDLE, NARROW, TINY, last_weights, read_json, read_png, same_tensors
from tests.known_model import mark_half_of

CONFIGS = BUNDLE / "configs"
INVERT = {"_target_": "ScaleIntensityRanged", "keys": "image", "a_min": 0, "a_max": 1, "b_min": 1, "b_max": 0}


def overlay(content, name="overlay.yaml"):
    Path(name).write_text(json.dumps(content) if name.endswith("json") else yaml.safe_dump(content))
    return name


def schema():
    """The keys that MONAI's published schema requires, since a test may not download it."""
    tensor = {"required": ["type", "format", "num_channels", "spatial_shape", "dtype", "value_range"]}
    sides = {"inputs": "image", "outputs": "pred"}
    tensors = {side: {"required": [name], "additionalProperties": tensor} for side, name in sides.items()}
    required = [
        "schema",
        "version",
        "monai_version",
        "pytorch_version",
        "numpy_version",
        "task",
        "description",
    ]
    required += ["required_packages_version", "authors", "copyright", "network_data_format"]
    return {
        "required": required,
        "properties": {"network_data_format": {"required": [*sides], "properties": tensors}},
    }


@pytest.fixture(params=["bundle", "model"])
def root(request, trained):
    return BUNDLE if request.param == "bundle" else trained / "model"


def test_metadata_verifies_offline(root):
    monai.bundle.verify_metadata(str(root / "configs/metadata.json"), overlay(schema(), "schema.json"))
    metadata = read_json(root / "configs/metadata.json")
    assert metadata["version"] == __version__
    assert __version__ in metadata["changelog"]


def test_the_metadata_and_the_citation_follow_the_package():
    metadata = read_json(CONFIGS / "metadata.json")
    required = dict(line.split(">=") for line in (BUNDLE / "requirements.txt").read_text().splitlines())
    assert required.keys() - metadata["required_packages_version"].keys() == {"monai", "numpy", "torch"}
    assert metadata["required_packages_version"].items() <= required.items()
    assert yaml.safe_load((BUNDLE.parent / "CITATION.cff").read_bytes())["version"] == __version__


def test_the_default_recipe_has_the_packaged_small_encoder():
    train = read_config(CONFIGS / "train.yaml")
    assert read_config(CONFIGS / "networks/dinov2-small.yaml").items() <= train.items()


@pytest.mark.parametrize("edit", [{"train#preprocessing": {"_target_": "Compose"}}, {"extends": ["a.yaml"]}])
def test_an_edit_that_the_model_would_not_follow_is_refused(train, edit):
    with pytest.raises(api.UserError, match=r"Set preprocessing instead|works only in"):
        train(**edit)


def test_network_verifies_against_the_metadata(root):
    files = {
        "meta_file": str(root / "configs/metadata.json"),
        "config_file": str(root / "configs/inference.yaml"),
    }
    monai.bundle.verify_net_in_out("network_def", **files)
    with pytest.raises(ValueError, match="output channel"):
        monai.bundle.verify_net_in_out("network_def", **files, **{"network_def#num_classes": 3})


@pytest.mark.parametrize(("config", "kind"), [("train.yaml", "train"), ("inference.yaml", "infer")])
def test_monais_required_properties_are_there(config, kind):
    workflow = ConfigWorkflow(str(CONFIGS / config), workflow_type=kind, logging_file=False)
    workflow.initialize()
    assert workflow.check_properties() == []


@pytest.mark.parametrize("source", ["model", "bundle"])
def test_monais_parser_alone_reproduces_inference(train, trained, new_scans, source):
    run = trained
    if source == "bundle":  # Its literal ids are those of the default recipe.
        run = train(
            recipe="supervised",
            initial_weights=None,
            image_size=[224, 224],
            labeled_batch=1,
            max_iters=1,
            dataset_dir=new_scans,
        )
        mark_half_of(new_scans / "synthetic_000.png", run)
    output = api.run("inference", dataset_dir=new_scans, model=run)
    parser = ConfigParser()
    parser.read_config((run / "model" if source == "model" else BUNDLE) / "configs/inference.yaml")
    before, network, inferer, after = map(
        parser.get_parsed_content, ("preprocessing", "network_def", "inferer", "postprocessing")
    )
    network.load_state_dict(torch.load(run / "model/models/model.pt"))
    for path in new_scans.glob("*0.png"):
        item = before({"image": str(path)})
        with torch.no_grad():
            item["pred"] = inferer(item["image"][None], network.eval())[0]
        mask = read_png(output / f"masks/{path.name}_mask.png")
        assert 0 < mask.mean() < 1
        np.testing.assert_array_equal(after(item)["pred"][0], mask)


def test_an_added_transform_reaches_training_and_the_stored_model(train, scans):
    plain = train(output_dir="plain")
    run = train(config_file=overlay({"+preprocessing#transforms": [INVERT]}))
    assert not same_tensors(last_weights(run), last_weights(plain))
    image = {"image": scans / "synthetic_000.png"}
    inverted, straight = (api.load_model(folder).preprocessing(image)["image"] for folder in (run, plain))
    np.testing.assert_allclose(inverted, 1 - straight, atol=1e-6)


def test_an_added_normalisation_is_not_undone_on_the_logits(trained, new_scans):
    shift = {
        "_target_": "NormalizeIntensityd",
        "keys": "image",
        "channel_wise": True,
        "subtrahend": [-5],
        "divisor": [1],
    }
    back = {"_target_": "ShiftIntensityd", "keys": "image", "offset": -5}
    output = api.run(
        "inference", dataset_dir=new_scans, model=trained, **{"+preprocessing#transforms": [shift, back]}
    )
    expected = api.load_model(trained).segment(new_scans / "synthetic_000.png")
    assert (read_png(output / "masks/synthetic_000.png_mask.png") == expected).mean() > 0.999


def test_an_added_spatial_transform_is_undone_in_the_mask(trained, new_scans):
    turn = {"_target_": "Flipd", "keys": "image", "spatial_axis": 1}
    flipped = api.run(
        "inference", dataset_dir=new_scans, model=trained, **{"+preprocessing#transforms": [turn]}
    )
    mirror = api.load_model(trained).segment(read_png(new_scans / "synthetic_000.png")[:, ::-1])
    assert (read_png(flipped / "masks/synthetic_000.png_mask.png") == mirror[:, ::-1]).mean() > 0.999


@pytest.mark.parametrize("edit", [{"method_handlers#fds": None}, {"method_handlers#fds#_disabled_": True}])
def test_dropping_the_fds_handler_removes_its_losses(train, trained, edit):
    whole, ablated = (
        set(read_json(run / "curves.json")) for run in (trained, train(config_file=overlay(edit)))
    )
    assert whole - ablated == {"loss_contrast", "loss_consistency"}


def test_another_monai_network_trains_and_is_stored(train, new_scans):
    network = {
        "_target_": "BasicUNet",
        "spatial_dims": 2,
        "out_channels": "@num_classes",
        "features": [4] * 6,
    }
    model = api.load_model(train(config_file=overlay({"network_def": network})))
    assert isinstance(model.network, monai.networks.nets.BasicUNet)


def test_json_yaml_and_both_command_lines_resolve_alike():
    Path("a.yaml").write_text(
        "\ufeffoptimizer#weight_decay: 1e-3\r\nrecipe: cps\r\n+policies#basic#weights: []\r\n"
    )
    Path("a.json").write_text('\ufeff{"optimizer#weight_decay": 1e-3, "recipe": "cps"}')
    workflow, words = WORKFLOWS["training"], ["--dataset_dir", "scan#2", "--method#final_weight=0.5"]
    requests = [
        Request(workflow, *parse_arguments(workflow, ["--config_file", "a.yaml", *words])),
        Request(workflow, *parse_arguments(workflow, ["--config_file", "a.json", *words])),
        monai_entry.from_command_line(
            "training", ["training", "--config_file", f"['{CONFIGS}/train.yaml','a.yaml']", *words]
        ),
    ]
    first, *others = (recipes.training_config(request) for request in requests)
    assert all(other.content == first.content for other in others)
    assert (first["optimizer#weight_decay"], first["method#final_weight"]) == (0.001, 0.5)
    assert first["dataset_dir"] == Path("scan#2")


def test_monais_python_interface_trains_the_same_weights(train, scans):
    options = {**TINY, "recipe": "cps", "learning_rate": 0.02, "optimizer#momentum": 0.5}
    files = [str(CONFIGS / "train.yaml"), overlay({"+preprocessing#transforms": [INVERT]})]
    monai.bundle.run(
        "training",
        workflow_name="sonoswitch.api.Workflow",
        logging_file=False,
        config_file=files,
        dataset_dir=str(scans),
        output_dir="stock",
        **options,
    )
    assert same_tensors(last_weights("stock"), last_weights(train(config_file=files[1], **options)))


def test_the_bundle_workflow_trains_with_the_properties_set_on_it(train, scans):
    workflow = monai.bundle.create_workflow(
        api.Workflow, run_id="training", logging_file=False, output_dir="stock", **NARROW
    )
    workflow.dataset_dir = str(scans)
    assert (workflow.check_properties(), len(workflow.train_dataset)) == ([], 16)
    assert same_tensors(last_weights(workflow.run()), last_weights(train()))


def test_monais_python_interface_passes_no_override_over():
    with pytest.raises(api.UserError, match="Did you mean dataset_dir"):
        monai.bundle.run("check", workflow_name=api.Workflow, logging_file=False, datset_dir="scans")
    with pytest.raises(RuntimeError) as refusal:
        monai.bundle.run("check", config_file=str(CONFIGS / "check.yaml"), logging_file=False)
    assert 'workflow_name="sonoswitch.api.Workflow"' in str(refusal.value.__cause__)


def test_max_epochs_sets_the_budget_for_monai_tools(train):
    run = train(max_iters=None, **{"train#trainer#max_epochs": 2})
    assert read_json(run / "run.json")["steps"] == 8  # Twice through 16 outlines, 4 at a time.


def test_the_model_folder_runs_as_a_bundle(trained, new_scans):
    model = trained / "model"
    options = {
        "bundle_root": str(model),
        "dataset_dir": str(new_scans),
        "output_dir": "out",
        "logging_file": False,
    }
    monai.bundle.run("inference", config_file=str(model / "configs/inference.yaml"), **options)
    assert len(list(Path("out/masks").iterdir())) == 5
    assert "sonoswitch.scripts" not in (model / "configs/inference.yaml").read_text()


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        ({"_target_": "Flipd", "keys": "image"}, "not their outlines"),
        ({"_target_": "RandGaussianNoised", "keys": "image"}, "which is random"),
        ({"_target_": "Lambdad", "keys": "image", "func": "$abs"}, "may not run"),
        ({"_target_": "ScaleIntensityd", "keys": "picture"}, "preprocessing failed.*picture"),
    ],
)
def test_preprocessing_that_would_give_a_wrong_model_is_refused(train, transform, message):
    with pytest.raises(api.UserError, match=message):
        train(**{"+preprocessing#transforms": [transform]})
