"""The evaluation network of DAN (Zhang et al., MICCAI 2017)."""

import torch
from torch import nn


class Discriminator(nn.Module):
    """Judges from class probabilities and their image whether that image was labelled: (B, 2) logits."""

    def __init__(self, *, num_classes: int, in_channels: int = 1, width: int = 64) -> None:
        super().__init__()
        self.read_probabilities = _halve(num_classes, width)
        self.read_image = _halve(in_channels, width)
        self.judge = nn.Sequential(
            _halve(width, 2 * width),
            nn.LeakyReLU(0.2),
            nn.Dropout2d(0.5),
            _halve(2 * width, 4 * width),
            nn.LeakyReLU(0.2),
            nn.Dropout2d(0.5),
            _halve(4 * width, 8 * width),
            nn.LeakyReLU(0.2),
            nn.AdaptiveAvgPool2d(2),
            nn.Flatten(),
            nn.Linear(32 * width, 2),
        )
        self.to(memory_format=torch.channels_last)

    def forward(self, probabilities: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
        return self.judge(self.read_probabilities(probabilities) + self.read_image(images))


def _halve(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 4, stride=2, padding=1)
