"""ONNX, TorchScript, and what MONAI's other tools need of a model folder."""

import json
import shutil
from functools import partial
from pathlib import Path

import monai.bundle
import numpy as np
import onnxruntime
import pytest
import torch
from monai.bundle import ConfigParser
from monai.data import MetaTensor, load_net_with_metadata

from sonoswitch import api
from sonoswitch.scripts.commands import export
from sonoswitch.scripts.model.export import AsNetwork
from tests.helpers import BUNDLE, PHANTOM, offline, same_tensors, weights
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


def test_the_model_folder_works_with_its_loading_steps_dropped_as_monai_deploy_drops_them(trained):
    parser = ConfigParser()
    parser.read_config(trained / "model/configs/inference.yaml")
    assert {"bundle_root", "device"} <= parser.get().keys()
    before, after, network = map(
        parser.get_parsed_content, ("preprocessing", "postprocessing", "network_def")
    )
    for steps in (before, after):
        steps.transforms = [
            t for t in steps.transforms if not type(t).__name__.startswith(("LoadImage", "SaveImage"))
        ]
    network.load_state_dict(weights(trained))
    item = before({"image": MetaTensor(torch.from_numpy(PHANTOM))})
    item["pred"] = parser.get_parsed_content("inferer")(item["image"][None], network.eval())[0].detach()
    np.testing.assert_array_equal(after(item)["pred"][0], api.load_model(trained).segment(PHANTOM))
