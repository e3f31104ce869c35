"""A model's backend as ONNX and as TorchScript."""

import io
import json
import zipfile
from collections.abc import Callable, Mapping

import onnx
import onnxruntime
import torch
from torch import nn

from .backend import Backend, Outputs

_NAMES = ("pred", "features", "presence")


class AsNetwork(nn.Module):
    """A function from images to named outputs, in the place of a network."""

    def __init__(self, run: Callable[[torch.Tensor], Outputs], *modules: nn.Module) -> None:
        super().__init__()
        self.run, self.parts = run, nn.ModuleList(modules)

    def forward(self, image: torch.Tensor) -> Outputs:
        return self.run(image)


def to_onnx(backend: Backend, example: torch.Tensor, notes: Mapping[str, object]) -> tuple[bytes, AsNetwork]:
    """Return the file, with `notes` as JSON in its metadata, and the file as ONNX Runtime runs it."""
    program = torch.onnx.export(
        AsNetwork(backend.outputs, backend).eval(),
        (example,),
        input_names=["image"],
        output_names=_NAMES,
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

    def run(image: torch.Tensor) -> Outputs:
        return dict(
            zip(_NAMES, map(torch.from_numpy, session.run(_NAMES, {"image": image.numpy()})), strict=True)
        )

    return data, AsNetwork(run)


@torch.no_grad()
def to_torchscript(
    backend: Backend, example: torch.Tensor, notes: Mapping[str, object]
) -> tuple[bytes, AsNetwork]:
    """Return the file, with `notes` as the JSON files that MONAI looks for, and the file as torch runs it."""
    traced, methods = io.BytesIO(), dict.fromkeys(("forward", "outputs"), example)
    torch.jit.save(torch.jit.trace_module(backend, methods, check_trace=False, strict=False), traced)
    data = with_notes(traced.getvalue(), notes)
    opened = torch.jit.load(io.BytesIO(data))
    return data, AsNetwork(lambda image: opened.outputs(image) | {"pred": opened(image)})


def with_notes(torchscript: bytes, notes: Mapping[str, object]) -> bytes:
    """Return the archive with these notes alone, under the root `model/` in which MONAI Deploy looks."""
    rewritten = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(torchscript)) as source, zipfile.ZipFile(rewritten, "w") as target:
        for path in source.namelist():
            name = path.partition("/")[2]
            if not name.startswith("extra/") and not name.endswith(".debug_pkl"):  # These name source files.
                target.writestr(f"model/{name}", source.read(path))
        for name, note in notes.items():
            target.writestr(f"model/extra/{name}.json", json.dumps(note))
    return rewritten.getvalue()
