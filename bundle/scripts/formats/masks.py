"""Predicted masks: in memory, and in files that are sealed so that a person's later edit can be told."""

import colorsys
import hashlib
import io
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from ..errors import FileError, reading
from ..files import atomic_write
from .pictures import open_picture
from .volumes import SUFFIXES, VolumeScan, read_volume, write_like

PALETTE = np.array(
    [(0, 0, 0), *(colorsys.hsv_to_rgb((0.14 + 0.382 * n) % 1, 0.9, 255) for n in range(255))], dtype=np.uint8
)
"""The colour of each class number."""

_SEAL, _GUIDED = "sonoswitch-pixels", "sonoswitch-model-guided"


class PackedMask:
    """Class numbers, compressed so that those of a long cine fit in memory."""

    def __init__(self, mask: np.ndarray) -> None:
        self.shape, self.data = mask.shape, zlib.compress(mask.astype(np.uint8).tobytes(), 1)

    def unpack(self) -> np.ndarray:
        """Return the uint8 array."""
        return np.frombuffer(bytearray(zlib.decompress(self.data)), dtype=np.uint8).reshape(self.shape)


def write_mask(path: Path, mask: np.ndarray, *, is_sealed: bool = True) -> None:
    """Write (H, W) class numbers as a palette PNG. Only a model's own are sealed."""
    with atomic_write(path) as stream:
        stream.write(_palette_png(mask, _SEAL, _seal(mask) if is_sealed else ""))


def encode_outline(mask: np.ndarray, *, is_guided: bool) -> bytes:
    """Return a person's outline as such a PNG. A guided one is a model's mask that they have approved."""
    return _palette_png(mask, _GUIDED, "yes" if is_guided else "")


def is_model_guided(path: Path) -> bool:
    """Say whether an outline file was encoded as guided."""
    return path.suffix.lower() == ".png" and bool(png_text(path, _GUIDED))


def write_volume_mask(path: Path, masks: np.ndarray, source: VolumeScan, *, is_sealed: bool = True) -> None:
    """Write (slices, H, W) class numbers as the source is stored."""
    with atomic_write(path) as stream:
        write_like(
            stream, stored := source.as_stored(masks), source, note=_seal(stored) if is_sealed else "edited"
        )


def read_mask(path: Path) -> tuple[np.ndarray, bool]:
    """Return the (frames, H, W) values of a mask written here, and whether they have been edited since."""
    if path.suffix == ".png":
        picture = open_picture(path)
        masks, seal = np.asarray(picture)[None], picture.info.get(_SEAL)
    else:
        volume = read_volume(path)
        masks, seal = volume.voxels[0].T, volume.note
    return masks, seal != _seal(masks)


def is_unedited(path: Path) -> bool:
    """Say whether a file is a model's mask that nobody has changed, though it may have been saved again."""
    with suppress(FileError), reading(path):
        if path.name.lower().endswith(SUFFIXES):
            return not read_mask(path)[1]
        if seal := png_text(path, _SEAL):
            # An editor may renumber the palette, or turn it into colours.
            weights = np.array([1 << 16, 1 << 8, 1])
            colours, places = np.unique(
                np.asarray(open_picture(path).convert("RGB")) @ weights, return_inverse=True
            )
            own = (PALETTE @ weights).tolist()
            if set(colours.tolist()) <= set(own):
                return seal == _seal(np.array([own.index(colour) for colour in colours], np.uint8)[places])
    return False


def png_text(path: Path, key: str) -> str | None:
    """Return a note in a PNG's header, if it has one. No pixel is decoded."""
    with suppress(FileError), reading(path), PngImagePlugin.PngImageFile(path) as picture:
        return picture.info.get(key)
    return None


def _palette_png(mask: np.ndarray, key: str, note: str) -> bytes:
    picture, text, encoded = Image.fromarray(mask), PngImagePlugin.PngInfo(), io.BytesIO()
    picture.putpalette(PALETTE.tobytes())
    text.add_text(key, note)
    picture.save(encoded, "PNG", pnginfo=text, compress_level=3)
    return encoded.getvalue()


def _seal(masks: np.ndarray) -> str:
    return hashlib.sha256(masks.tobytes()).hexdigest()
