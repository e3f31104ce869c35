"""Augmentations of brightness alone: Switch's Table I, and ultrasound's own."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F

from ..hardware import upload
from .policies import Chain, OneOf, Views

_PIXELS = (1, 2, 3)


class IntensityChange:
    """Changes each image by an amount of its own, drawn uniformly from `between`.

    Subclasses work on [0, 1]. An image that the preprocessing has scaled beyond that range is mapped
    into it and back, so that it is not clipped.
    """

    between: Sequence[float] = (0.75, 1.25)

    def __init__(self, *, between: Sequence[float] | None = None) -> None:
        self.low, self.high = between or self.between

    def __call__(self, views: Views, rng: np.random.Generator) -> Views:
        images = views["image"]
        amounts = rng.uniform(self.low, self.high, size=(len(images), 1, 1, 1)).astype(np.float32)
        black = images.amin(_PIXELS, keepdim=True).clamp(max=0)
        span = images.amax(_PIXELS, keepdim=True).clamp(min=1) - black
        changed = self.change((images - black) / span, upload(amounts, images.device))
        return {**views, "image": changed.clamp(0, 1) * span + black}

    def change(self, images: torch.Tensor, amounts: torch.Tensor) -> torch.Tensor:
        """Return the changed (B, C, H, W) images, given their (B, 1, 1, 1) amounts."""
        raise NotImplementedError


class AutoContrast(IntensityChange):
    """Stretches the image from black to white; an amount under 1 goes only that share of the way."""

    between = (1, 1)

    def change(self, images: torch.Tensor, amounts: torch.Tensor) -> torch.Tensor:
        darkest = images.amin(_PIXELS, keepdim=True)
        span = images.amax(_PIXELS, keepdim=True) - darkest
        return images.lerp(torch.where(span > 0, (images - darkest) / span, images), amounts)


class GaussianBlur(IntensityChange):
    """Blurs with the amount as the standard deviation, in pixels."""

    def change(self, images: torch.Tensor, amounts: torch.Tensor) -> torch.Tensor:
        reach = int(np.ceil(3 * self.high))
        offsets = torch.arange(-reach, reach + 1, device=images.device)
        kernels = (-((offsets / amounts.flatten(1)) ** 2) / 2).softmax(-1)[:, None, None]
        by_image = F.pad(images, [reach] * 4, mode="replicate").transpose(
            0, 1
        )  # A channel has its own kernel.
        for kernel in (kernels, kernels.mT):
            by_image = F.conv2d(by_image, kernel, groups=len(images))
        return by_image.transpose(0, 1)


class Contrast(IntensityChange):
    """Multiplies each pixel's distance from the image's mean by the amount."""

    def change(self, images: torch.Tensor, amounts: torch.Tensor) -> torch.Tensor:
        return images.mean(_PIXELS, keepdim=True).lerp(images, amounts)


class Brightness(IntensityChange):
    """Multiplies the image by the amount."""

    def change(self, images: torch.Tensor, amounts: torch.Tensor) -> torch.Tensor:
        return images * amounts


class Jitter(OneOf):
    """Changes the brightness and the contrast, each by a factor from `between`, in random order."""

    def __init__(self, *, between: Sequence[float]) -> None:
        both = [Brightness(between=between), Contrast(between=between)]
        super().__init__(operations=[Chain(operations=both), Chain(operations=both[::-1])])


class Sharpness(IntensityChange):
    """Multiplies each pixel's distance from a 3x3 smoothing of the image by the amount."""

    def change(self, images: torch.Tensor, amounts: torch.Tensor) -> torch.Tensor:
        box = F.avg_pool2d(F.pad(images, [1] * 4, mode="replicate"), 3, stride=1)
        return ((9 * box + 4 * images) / 13).lerp(images, amounts)


class Posterize(IntensityChange):
    """Keeps the top bits of each 8-bit value; the amount, rounded down, says how many."""

    between = (4, 9)

    def change(self, images: torch.Tensor, amounts: torch.Tensor) -> torch.Tensor:
        step = 2 ** (8 - amounts.floor().clamp(max=8))
        return ((255 * images).round() / step).floor() * step / 255


class Solarize(IntensityChange):
    """Inverts the pixels whose 8-bit value reaches the amount, rounded down."""

    between = (1, 256)

    def change(self, images: torch.Tensor, amounts: torch.Tensor) -> torch.Tensor:
        return torch.where((255 * images).round() >= amounts.floor(), 1 - images, images)


class Gamma(IntensityChange):
    """Raises the image to the power of the amount, as another dynamic range setting would."""

    def change(self, images: torch.Tensor, amounts: torch.Tensor) -> torch.Tensor:
        return images**amounts


class Noise(IntensityChange):
    """Adds white noise with the amount as its standard deviation."""

    between = (0, 0.03)

    def change(self, images: torch.Tensor, amounts: torch.Tensor) -> torch.Tensor:
        return images + amounts * torch.randn_like(images)


class GainField(IntensityChange):
    """Multiplies the image by a smooth random field, whose logarithm has about the amount as its spread.

    Args:
        cells: The field's rows and columns. A few imitate gain by depth and shadows; many, speckle.
        between: The range of the amount.
    """

    between = (0, 0.2)

    def __init__(self, *, cells: Sequence[int], between: Sequence[float] | None = None) -> None:
        super().__init__(between=between)
        self.cells = cells

    def change(self, images: torch.Tensor, amounts: torch.Tensor) -> torch.Tensor:
        field = amounts * torch.randn(len(images), 1, *self.cells, device=images.device)
        return (
            images * F.interpolate(field, size=images.shape[-2:], mode="bilinear", align_corners=True).exp()
        )
