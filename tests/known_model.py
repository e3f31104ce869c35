"""A U-Net with set weights, so that its masks are the same on every CPU: it marks what is dark."""

import json
import shutil
from pathlib import Path

import torch
from monai.engines import IterationEvents

from sonoswitch import api


def known(below=0.26):
    """The options of a run that ends with that network. It marks what is darker than `below`."""
    return {"method_handlers#known": {"_target_": "tests.known_model.KnownWeights", "below": below}}


@torch.no_grad()
def mark_what_is_dark(network, below):
    """Channel 0 carries the brightness: smoothed to the head, and pooled to the bottleneck's features."""
    for name, tensor in network.state_dict().items():
        tensor.fill_("norm" in name and name.endswith(("weight", "running_var")))
    for block in (*network.encoder, network.decoder[-1].block):
        block.conv1.weight[0, 0, 1, 1] = block.conv2.weight[0, 0, 1, 1] = 1
    # Darkness, and not brightness, is smoothed, so that the padding counts as bright.
    first = network.encoder[0]
    first.conv1.weight[0, 0, 1, 1], first.conv1.bias[0] = -1, 1
    first.conv2.weight[0, 0] = 1 / 9
    network.head.weight[1, 0, 1, 1], network.head.bias[1] = 100, -100 * (1 - below)


class KnownWeights:
    """Puts those weights back after each step of an otherwise real run."""

    def __init__(self, below):
        self.below = below

    def attach(self, engine):
        engine.add_event_handler(IterationEvents.MODEL_COMPLETED, self)

    def __call__(self, engine):
        mark_what_is_dark(engine.method.network, self.below)


@torch.no_grad()
def mark_half_of(image, run):
    """Shift a stored DINOv2 model's bias until both classes are in this image's mask, whatever it learned."""
    model, path = api.load_model(run), run / "model/models/model.pt"
    background, lesion = model.backend(model.preprocessing({"image": image})["image"][None].as_tensor())[0]
    weights = torch.load(path)
    weights["decoder.head.bias"][1] -= (lesion - background).median()
    torch.save(weights, path)
    return withholding_nothing(run)


def withholding_nothing(run):
    """Take a model's limits away, so that pictures unlike its phantoms get results too."""
    return with_review(run, limits=None)


def withholding_all(run, copy):
    """Copy a model, with limits that no scan passes."""
    shutil.copytree(run / "model", Path(copy, "model"))
    return with_review(Path(copy), limits=[-1, 2])


def with_review(run, **values):
    path = run / "model/configs/metadata.json"
    metadata = json.loads(path.read_bytes())
    metadata["review"] |= values
    path.write_text(json.dumps(metadata))
    return run
