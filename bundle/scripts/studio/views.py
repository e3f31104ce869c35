"""Scans and masks as the browser gets them: it shows what it is given, and works out nothing."""

import base64
import binascii
import io
import os
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import measure

from ..errors import UserError
from ..formats.masks import PALETTE, PackedMask
from ..formats.measurements import Lesion, find_lesions
from ..formats.scan import Scan

View = dict[str, Any]

_THUMBNAIL_PX, _MEASURED_LESIONS = 320, 12
_USUAL_FRAME_MS = 40.0


def picture_of(pixels: np.ndarray, *, is_thumbnail: bool = False) -> bytes:
    """Return a frame as a PNG, which loses nothing of the speckle."""
    picture, encoded = Image.fromarray(np.rint(255 * pixels).astype(np.uint8)), io.BytesIO()
    if is_thumbnail:
        picture.thumbnail((_THUMBNAIL_PX, _THUMBNAIL_PX))
    picture.save(encoded, "PNG", compress_level=1)
    return encoded.getvalue()


def scan_view(scan: Scan, frame: int, classes: Sequence[str]) -> View:
    """Describe the grid of a scan, and the classes that may be drawn on it."""
    spacing = scan.spacing_mm()
    return {
        "shape": scan.shape,
        "aspect": spacing[0] / spacing[1] if spacing else scan.calibration.aspect,
        "frame": frame,
        "frames": scan.count,
        "frame_ms": scan.frame_ms or _USUAL_FRAME_MS,
        "classes": [
            {"name": name, "colour": f"#{bytes(PALETTE[number]).hex()}"}
            for number, name in enumerate(classes)
        ],
    }


def drawing_view(mask: np.ndarray, scan: Scan) -> View:
    """Return a mask as text that `read_mask` takes back, with each class's SVG path and the calipers."""
    lesions = find_lesions(mask, scan.spacing_mm, aspect=scan.calibration.aspect)
    return {
        "mask": base64.b64encode(PackedMask(mask).data).decode(),
        "paths": [{"number": n, "path": _path(mask == n)} for n in sorted({own.number for own in lesions})],
        "lesions": [_lesion_view(lesion) for lesion in lesions[:_MEASURED_LESIONS]],
    }


def read_mask(text: str, scan: Scan, classes: Sequence[str]) -> np.ndarray:
    """Return the class numbers that a page sends back, or raise `UserError`."""
    size = scan.shape[0] * scan.shape[1]
    try:
        values = np.frombuffer(zlib.decompressobj().decompress(base64.b64decode(text), size + 1), np.uint8)
    except binascii.Error, ValueError, zlib.error:
        values = np.zeros(0, np.uint8)
    if len(values) != size or values.max() >= len(classes):
        raise UserError("That mask does not fit this scan and its classes. Reload the page.")
    return values.reshape(scan.shape)


def readable(text: object) -> str:
    """Return text that JSON can hold, which a file's name need not be."""
    return os.fsencode(str(text)).decode(errors="replace")


def _path(region: np.ndarray) -> str:
    ((rows, columns),) = ndimage.find_objects(region.view(np.uint8))
    rings = measure.find_contours(np.pad(region[rows, columns], 1), 0.5, "high")
    placed = (np.add(ring, (rows.start - 0.5, columns.start - 0.5)).tolist() for ring in rings)
    return "".join("M" + " ".join(f"{column:g},{row:g}" for row, column in ring) + "Z" for ring in placed)


def _lesion_view(lesion: Lesion) -> View:
    unit = "mm" if "long_axis_mm" in lesion.measures else "px"
    long, short = (lesion.measures[f"{axis}_axis_{unit}"] for axis in ("long", "short"))
    digits = 1 if unit == "mm" else 0
    return {
        "number": lesion.number,
        "size": f"{long:.{digits}f} \N{MULTIPLICATION SIGN} {short:.{digits}f} {unit}",
        "calipers": lesion.calipers.round(1).tolist(),
    }
