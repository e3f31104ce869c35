"""ONNX, TorchScript, and the bundle for MONAI Label and MONAI Deploy."""

import json
import re
import shutil
import sys
import zipfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import monai.bundle
import numpy as np
import onnxruntime
import pytest
import torch
from monai.bundle import ConfigParser
from monai.data import MetaTensor, load_net_with_metadata

from sonoswitch import api
from sonoswitch.scripts.commands import export
from sonoswitch.scripts.errors import root_cause
from sonoswitch.scripts.model.export import AsNetwork, to_torchscript
from tests.helpers import BUNDLE, PHANTOM, command, offline, same_tensors, weights
from tests.known_model import mark_half_of


@pytest.mark.parametrize("recipe", ["switch-unet", "switch"])
def test_the_exported_files_give_the_models_masks_and_name_no_path(trained, train, recipe):
    run = trained if recipe == "switch-unet" else mark_half_of(PHANTOM, train(**offline(recipe)))
    output = api.run("export", model=run, install=True, bundle_root="bundle")
    script, files = load_net_with_metadata(str(output / "model.ts"), more_extra_files=["inference.json"])[::2]
    part = ConfigParser(json.loads(files["inference.json"])).get_parsed_content
    item, expected = part("preprocessing")({"image": PHANTOM}), api.load_model(run).segment(PHANTOM)
    images = item["image"].as_tensor().repeat(3, 1, 1, 1)
    (from_onnx,) = onnxruntime.InferenceSession(output / "model.onnx").run(
        ["pred"], {"image": images.numpy()}
    )
    for logits in (torch.from_numpy(from_onnx), part("inferer")(images, script).detach()):
        mask = part("postprocessing")(item | {"pred": MetaTensor(logits[2])})["pred"][0].numpy()
        assert (mask == expected).mean() >= 0.999
    assert 0 < expected.mean() < 1
    assert not any(
        str(BUNDLE).encode() in (output / name).read_bytes() for name in ("model.onnx", "model.ts")
    )
    assert same_tensors(api.load_model("bundle/models").network.state_dict(), weights(run))


@pytest.mark.parametrize("output", ["pred", "features"])
def test_an_export_that_differs_is_not_written(trained, monkeypatch, output):
    def changed(backend, images):
        outputs = backend.outputs(images)
        return outputs | {output: 1.5 * outputs[output]}

    monkeypatch.setattr(
        export, "_FORMATS", {"model.ts": lambda backend, *_: (b"", AsNetwork(partial(changed, backend)))}
    )
    with pytest.raises(api.UserError, match="too far from the original"):
        api.run("export", model=trained, output_dir="out")
    assert not Path("out").exists()


def test_monais_ckpt_export_works_on_the_model_folder(trained):
    model = Path(shutil.copytree(trained / "model", "model")).absolute()
    monai.bundle.ckpt_export(
        "network_def", config_file=str(model / "configs/inference.yaml"), bundle_root=str(model)
    )
    images = torch.rand(2, 1, 32, 48)
    torch.testing.assert_close(
        torch.jit.load(model / "models/model.ts")(images), api.load_model(model).network.eval()(images)
    )


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    with patch.object(export, "_FORMATS", {"model.ts": to_torchscript}):  # ONNX takes seconds.
        return api.run("export", model=trained, output_dir=tmp_path_factory.mktemp("exported")) / "bundle"


@pytest.fixture
def hosted(exported, monkeypatch):
    """Run the exported bundle's own code as MONAI Deploy does, which gives a series as (W, H, 1)."""
    monkeypatch.syspath_prepend(exported)

    def run(**review):
        config = json.loads(zipfile.ZipFile(exported / "models/model.ts").read("model/extra/inference.json"))
        (judging,) = config["postprocessing"]["transforms"]
        judging["review"] = json.dumps(json.loads(judging["review"]) | review)
        part = ConfigParser(config).get_parsed_content
        item = part("preprocessing")({"image": MetaTensor(torch.tensor(PHANTOM.T[..., None]))})
        logits = part("inferer")(item["image"][None], torch.jit.load(exported / "models/model.ts"))
        return part("postprocessing")(item | {"pred": logits[0]})

    return run


def test_the_exported_bundle_gives_the_models_mask_in_its_hosts_layout(hosted, trained):
    done, expected = hosted(), api.load_model(trained).examine(PHANTOM)
    np.testing.assert_array_equal(done["pred"][0].numpy().T, expected.masks)
    assert (done["result"]["outcome"], done["result"]["flags"]) == ("found", expected.flags)


def test_the_exported_bundle_empties_a_normal_scan_and_gives_no_result_for_a_withheld_one(hosted):
    assert not hosted(limits=[2, 3], familiarity=None)["pred"].any()
    with pytest.raises(RuntimeError) as raised:
        hosted(limits=[-1, 2])
    assert "is withheld" in root_cause(raised.value)


def test_the_exported_bundle_names_nothing_outside_itself(exported):
    assert "sonoswitch" not in (exported / "configs/inference.json").read_text()
    for path in exported.rglob("*.py"):
        for dots, module in re.findall(r"^from (\.+)([\w.]+) import", path.read_text(), re.MULTILINE):
            assert path.parents[len(dots) - 1].joinpath(*module.split(".")).with_suffix(".py").exists()


def test_the_exported_bundles_code_suits_python_3_11(exported):
    older = ["--isolated", "--no-cache", "--target-version", "py311", "--select", "F821"]
    done = command(sys.executable, "-m", "ruff", "check", *older, *exported.rglob("*.py"))
    assert done.returncode == 0, done.stdout
