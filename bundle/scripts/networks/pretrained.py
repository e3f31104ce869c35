"""Fetching published weights and giving them to a network."""

from collections.abc import Callable
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from ..errors import UserError, root_cause
from .published_names import Tensors, from_dinov2, from_swin

_FILE = "model.safetensors"


class _Pretrained:
    """Published weights that a network starts from.

    Args:
        repository: The model's name on Hugging Face.
        revision: The commit, so that every site starts from the same weights.
        folder: Holds `model.safetensors`, itself or in a subfolder named like the model.
    """

    _translate: Callable[[str, Tensors], torch.Tensor | None]

    def __init__(self, *, repository: str, revision: str, folder: Path | str | None = None) -> None:
        self.repository, self.revision, self.folder = repository, revision, folder

    def load_into(self, *networks: nn.Module) -> None:
        """Replace those of each network's weights that were published."""
        path = self.locate()
        try:
            published = load_file(path)
            for network in networks:
                found = {name: self._translate(name, published) for name in network.state_dict()}
                if not (found := {name: weight for name, weight in found.items() if weight is not None}):
                    raise KeyError("no weight of this network was published")
                network.load_state_dict(found, strict=False)
        except (KeyError, RuntimeError, SafetensorError) as error:
            raise UserError(
                f"{path} is damaged, or does not fit network_def. It should be that of {self.repository}. "
                "For a network of your own, set initial_weights to null."
            ) from error

    def locate(self) -> Path:
        """Return the file, once it is on this machine, or raise `UserError`."""
        if self.folder is not None:
            own = Path(self.folder, self.repository.rpartition("/")[2], _FILE)
            path = own if own.is_file() else Path(self.folder, _FILE)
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


class PretrainedDinov2(_Pretrained):
    """DINOv2, for the encoder of a `DinoSegmenter`."""

    _translate = staticmethod(from_dinov2)


class PretrainedSwin(_Pretrained):
    """Swin-T from ImageNet, for the encoder and the decoder's blocks of a `SwinUNet`."""

    _translate = staticmethod(from_swin)


class PretrainedSam(_Pretrained):
    """SAM 2.1-tiny, for the outliner. Its weights keep their published names."""

    def __init__(self, folder: Path | str | None = None) -> None:
        revision = "de431c4043854a71d8101e17995dfe596bf101a5"
        super().__init__(repository="facebook/sam2.1-hiera-tiny", revision=revision, folder=folder)

    def load_into(self, *networks: nn.Module) -> None:
        """Replace all of each network's weights."""
        path = self.locate()
        try:
            published = load_file(path)
            for network in networks:
                network.load_state_dict({name: published[name] for name in network.state_dict()})
        except (KeyError, RuntimeError, SafetensorError) as error:
            raise UserError(f"{path} is damaged, or is not SAM 2.1-tiny. {self._remedy()}") from error

    def _remedy(self) -> str:
        address = f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{_FILE}"
        subfolder = self.repository.rpartition("/")[2]
        return f"On another machine, save {address} into a subfolder {subfolder}/ of --weights_dir."
