"""A model as ONNX and as TorchScript: its network inside its inferer, from preprocessed images to logits."""

import io
import json
import logging
import warnings
import zipfile
from collections.abc import Callable, Mapping

import onnx
import onnxruntime
import torch
from monai.inferers import Inferer
from torch import nn

Runner = Callable[[torch.Tensor], torch.Tensor]


class ForwardPath(nn.Module):
    """Maps (B, C, H, W) preprocessed images to (B, classes, H, W) logits."""

    def __init__(self, network: nn.Module, inferer: Inferer) -> None:
        super().__init__()
        self.network, self.inferer = network, inferer

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.inferer(image, self.network)


class Opened(nn.Module):
    """An exported file, in the place of a network."""

    def __init__(self, runner: Runner) -> None:
        super().__init__()
        self.runner = runner

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.runner(images)


def to_onnx(path: ForwardPath, example: torch.Tensor, notes: Mapping[str, object]) -> tuple[bytes, Opened]:
    """Return the file, with `notes` as JSON in its metadata, and the file as ONNX Runtime runs it."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            path.eval(),
            (example,),
            input_names=["image"],
            output_names=["pred"],
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )
    model = program.model_proto  # type: ignore[union-attr]
    graph = model.graph
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output):
        del part.metadata_props[:]  # They hold the paths of source files, and so perhaps a user's name.
    onnx.helper.set_model_props(model, {name: json.dumps(note) for name, note in notes.items()})
    data = model.SerializeToString()
    session = onnxruntime.InferenceSession(data, providers=["CPUExecutionProvider"])
    return data, Opened(lambda images: torch.from_numpy(session.run(None, {"image": images.numpy()})[0]))


def to_torchscript(
    path: ForwardPath, example: torch.Tensor, notes: Mapping[str, object]
) -> tuple[bytes, Opened]:
    """Return the file, with `notes` as the JSON files that MONAI looks for, and the file as torch runs it."""
    traced, stripped = io.BytesIO(), io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        files = {f"{name}.json": json.dumps(note) for name, note in notes.items()}
        torch.jit.save(torch.jit.trace(path.eval(), example, check_trace=False), traced, files)
        with zipfile.ZipFile(traced) as source, zipfile.ZipFile(stripped, "w") as target:
            for item in source.infolist():
                if not item.filename.endswith(".debug_pkl"):  # These hold the paths of source files.
                    target.writestr(item.filename, source.read(item))
        return stripped.getvalue(), Opened(torch.jit.load(io.BytesIO(stripped.getvalue())))
