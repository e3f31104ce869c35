"""Speckled phantoms with one dark lesion each: the data of the demo and the tests."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from scipy import ndimage

from .. import randomness


class Phantoms:
    """A reproducible folder of synthetic scans, which lives as long as this object.

    Args:
        count: How many images.
        outlined: How many of them have a mask.
        seed: Sets with different seeds share no image.
    """

    def __init__(self, *, count: int, outlined: int, seed: int) -> None:
        self.count, self.outlined, self.seed = count, outlined, seed

    def write(self, folder: Path | None = None) -> Path:
        """Write the pictures into a folder, by default a temporary one, and return it."""
        if folder is None:
            self._temporary = TemporaryDirectory(prefix="phantoms-")
            folder = Path(self._temporary.name)
        folder.mkdir(parents=True, exist_ok=True)
        for index in range(self.count):
            image, lesion = draw_phantom(randomness.stream(self.seed, "phantom", index))
            Image.fromarray(image).save(folder / f"synthetic_{index:03}.png")
            if index < self.outlined:
                Image.fromarray(lesion).save(folder / f"synthetic_{index:03}_mask.png")
        return folder


def draw_phantom(
    rng: np.random.Generator, shape: tuple[int, int] = (120, 160)
) -> tuple[np.ndarray, np.ndarray]:
    """Return a uint8 B-mode-like image and the boolean mask of its lesion."""
    lesion = _draw_lesion(rng, shape)
    layers = ndimage.gaussian_filter(rng.normal(size=shape), (0.025 * shape[0], 0.15 * shape[1]))
    echo = np.exp(0.3 * layers / layers.std()) * np.where(lesion, rng.uniform(0.15, 0.4), 1)
    # Sound fades with depth, but less behind a lesion.
    echo *= np.exp(np.cumsum(np.where(lesion, 0.5, -rng.uniform(0.4, 1.0)), axis=0) / shape[0])
    scatterers = rng.normal(size=(2, *shape)) * echo
    envelope = np.hypot(*ndimage.gaussian_filter(scatterers, (0, 0.6, 1.3)))
    image = np.clip(rng.uniform(0.9, 1.3) * envelope**0.7, 0, 1)
    return (255 * image).astype(np.uint8), lesion


def _draw_lesion(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    rows, columns = np.indices(shape)
    row, column = rng.uniform(0.28, 0.72, size=2) * shape
    offset = (columns - column + 1j * (rows - row)) * np.exp(1j * rng.uniform(-0.5, 0.5))
    offset = offset.real + 1j * offset.imag * rng.uniform(1, 1.7)
    lobes = sum(
        rng.uniform(0, 0.1) * np.cos(n * np.angle(offset) + rng.uniform(0, 2 * np.pi)) for n in (3, 4, 5)
    )
    return np.abs(offset) < rng.uniform(0.13, 0.28) * min(shape) * (1 + lobes)
