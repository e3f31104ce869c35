"""Finding each of our weights among those that were published, under Hugging Face's names."""

from collections.abc import Iterable, Mapping

import torch

Tensors = Mapping[str, torch.Tensor]

_DINO_EMBEDDINGS = {
    "class_token": "cls_token",
    "positions": "position_embeddings",
    "patches.weight": "patch_embeddings.projection.weight",
    "patches.bias": "patch_embeddings.projection.bias",
}
_DINO_BLOCK = {
    "qkv": [f"attention.attention.{role}" for role in ("query", "key", "value")],
    "merge": ["attention.output.dense"],
    "expand": ["mlp.fc1"],
    "reduce": ["mlp.fc2"],
    "scale1": ["layer_scale1.lambda1"],
    "scale2": ["layer_scale2.lambda1"],
}
_SWIN_EMBEDDINGS = {"patches": "patch_embeddings.projection", "patch_norm": "norm"}
_SWIN_BLOCK = {
    "norm1": ["layernorm_before"],
    "norm2": ["layernorm_after"],
    "qkv": [f"attention.self.{role}" for role in ("query", "key", "value")],
    "biases": ["attention.self.relative_position_bias_table"],
    "merge": ["attention.output.dense"],
    "expand": ["intermediate.dense"],
    "reduce": ["output.dense"],
}
_LAST_SWIN_DECODER = 2


def from_dinov2(name: str, published: Tensors) -> torch.Tensor | None:
    """Return a weight of `DinoSegmenter`, or `None` for one of its decoder's."""
    match name.split("."):
        case ["encoder" | "screen", "blocks", index, part, *leaf]:
            return _joined(published, f"encoder.layer.{index}", _DINO_BLOCK.get(part, [part]), leaf)
        case ["encoder", *rest]:
            return published[f"embeddings.{_DINO_EMBEDDINGS['.'.join(rest)]}"]
    return None


def from_swin(name: str, published: Tensors) -> torch.Tensor | None:
    """Return a weight of `SwinUNet`, if it has one. A decoder's blocks copy the encoder's of their width."""
    match name.split("."):
        case [("encoder" | "decoder") as side, stage, "blocks", index, part, *leaf]:
            layer = stage if side == "encoder" else _LAST_SWIN_DECODER - int(stage)
            return _joined(published, f"swin.encoder.layers.{layer}.blocks.{index}", _SWIN_BLOCK[part], leaf)
        case ["encoder", stage, "ending", part, leaf]:
            return published[f"swin.encoder.layers.{stage}.downsample.{part}.{leaf}"]
        case ["encoder", _, "ending", leaf]:
            return published[f"swin.layernorm.{leaf}"]
        case [("patches" | "patch_norm") as part, leaf]:
            return published[f"swin.embeddings.{_SWIN_EMBEDDINGS[part]}.{leaf}"]
    return None


def _joined(published: Tensors, block: str, sources: Iterable[str], leaf: Iterable[str]) -> torch.Tensor:
    return torch.cat([published[".".join([block, source, *leaf])] for source in sources])
