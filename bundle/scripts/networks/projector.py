"""The projection head of Switch's contrastive loss (Qu et al. 2026, Eq. 13)."""

import torch
from torch import nn


class Projector(nn.Sequential):
    """Maps (B, num_classes, H, W) logits to (B, 16, H/4, W/4) embeddings.

    3D-ViT's is the same without the `final_convolution`.
    """

    def __init__(self, *, num_classes: int, final_convolution: bool = True) -> None:
        super().__init__(
            *_halve(num_classes, 8), *_halve(8, 16), *([nn.Conv2d(16, 16, 1)] if final_convolution else [])
        )
        self.to(memory_format=torch.channels_last)


def _halve(inputs: int, outputs: int) -> list[nn.Module]:
    # ReLU commutes with max pooling, and has a quarter of the work after it.
    return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.MaxPool2d(2), nn.ReLU()]
