"""Fetching DINOv2's published weights and giving them to an encoder."""

from collections.abc import Mapping
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from ..errors import UserError, root_cause

_FILE = "model.safetensors"
_EMBEDDINGS = {
    "class_token": "cls_token",
    "positions": "position_embeddings",
    "patches.weight": "patch_embeddings.projection.weight",
    "patches.bias": "patch_embeddings.projection.bias",
}
_BLOCK_PARTS = {
    "qkv": [f"attention.attention.{role}" for role in ("query", "key", "value")],
    "merge": ["attention.output.dense"],
    "expand": ["mlp.fc1"],
    "reduce": ["mlp.fc2"],
    "scale1": ["layer_scale1.lambda1"],
    "scale2": ["layer_scale2.lambda1"],
}


class PretrainedDinov2:
    """The weights that a `DinoSegmenter`'s encoder starts from.

    Args:
        repository: The model's name on Hugging Face.
        revision: The commit, so that every site starts from the same weights.
        folder: Holds `model.safetensors`, in place of a download.
    """

    def __init__(self, *, repository: str, revision: str, folder: Path | str | None = None) -> None:
        self.repository, self.revision, self.folder = repository, revision, folder

    def load_into(self, *networks: nn.Module) -> None:
        """Replace the weights of each network's `encoder`."""
        path = self._find()
        try:
            published = load_file(path)
            for encoder in (network.get_submodule("encoder") for network in networks):
                encoder.load_state_dict({name: _translate(name, published) for name in encoder.state_dict()})
        except (AttributeError, KeyError, RuntimeError, SafetensorError) as error:
            raise UserError(
                f"{path} is damaged, or does not fit network_def. It should be that of {self.repository}. "
                "For a network of your own, set initial_weights to null."
            ) from error

    def _find(self) -> Path:
        if self.folder is not None:
            path = Path(self.folder) / _FILE
            if not path.is_file():
                raise UserError(f"--weights_dir {self.folder} holds no {_FILE}. {self._remedy()}")
            return path
        try:  # With a pinned commit, a cached file is used without any request.
            return Path(hf_hub_download(self.repository, _FILE, revision=self.revision))
        except Exception as error:  # The hub, its HTTP client and the disk each raise kinds of their own.
            raise UserError(
                f"{self.repository} could not be downloaded ({root_cause(error)[:120]}). {self._remedy()}"
            ) from error

    def _remedy(self) -> str:
        address = f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{_FILE}"
        return f"On another machine, save {address} into a folder, and pass that as --weights_dir."


def _translate(name: str, published: Mapping[str, torch.Tensor]) -> torch.Tensor:
    if name in _EMBEDDINGS:
        return published[f"embeddings.{_EMBEDDINGS[name]}"]
    _, index, part, *leaf = name.split(".")
    sources = _BLOCK_PARTS.get(part, [part])
    return torch.cat([published[".".join(["encoder.layer", index, source, *leaf])] for source in sources])
