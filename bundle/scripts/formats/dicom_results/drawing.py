"""A frame with its lesions' outlines and calipers, above a caption."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..masks import PALETTE
from ..measurements import Lesion

Line = tuple[str, str]
"""A line of the caption, and its colour."""

MEASURED_LESIONS = 5
"""How many lesions, the largest, get calipers and a number."""
_LONGER_SIDE_PX = (720, 1600)
_CAPTION_WIDTH_PX, _LETTERS_ACROSS = 640, 40
_CALIPER_COLOUR, _DASH_PX = "#5ff0ff", 6


def draw(
    frame: np.ndarray, lesions: Sequence[Lesion], caption: Sequence[Line], *, aspect: float
) -> np.ndarray:
    """Return (H, W, 3) uint8 pixels, which are square. `aspect` is a source pixel's height over its width."""
    extent = np.array([frame.shape[1], frame.shape[0] * aspect])
    size = (extent * np.clip(extent.max(), *_LONGER_SIDE_PX) / extent.max()).round().clip(1).astype(int)
    zoom, width = size / frame.shape[::-1], max(int(size[0]), _CAPTION_WIDTH_PX)
    em = width // _LETTERS_ACROSS
    lines = [(part, colour) for text, colour in caption for part in _wrapped(text, _font(em), width - 2 * em)]
    canvas = Image.new("RGB", (width, int(size[1]) + round(em * (1.4 * len(lines) + 1))))
    grey = Image.fromarray((255 * frame).round().astype(np.uint8))
    canvas.paste(grey.resize(tuple(size.tolist()), Image.Resampling.BILINEAR))
    pen = ImageDraw.Draw(canvas)
    for lesion in lesions:
        points = (lesion.outline * zoom).ravel().tolist()
        pen.line(points, tuple(PALETTE[lesion.number].tolist()), max(2, em // 9), joint="curve")
    for number, lesion in enumerate(lesions[:MEASURED_LESIONS], 1):
        calipers = lesion.calipers[..., ::-1] * zoom
        for ends in calipers:
            _draw_caliper(pen, ends, em / 3)
        corner = np.clip((lesion.outline * zoom).min(0) - em / 2, em, size - em)
        pen.text(
            corner.tolist(), str(number), _CALIPER_COLOUR, _font(em), "mm", stroke_width=2, stroke_fill=0
        )
    for row, (text, colour) in enumerate(lines):
        pen.text((em, size[1] + em * (1.4 * row + 0.6)), text, colour, _font(em))
    return np.asarray(canvas)


def _draw_caliper(pen: ImageDraw.ImageDraw, ends: np.ndarray, arm_px: float) -> None:
    dashes = int(np.linalg.norm(ends[1] - ends[0]) / (2 * _DASH_PX)) + 1
    for dash in np.linspace(ends[0], ends[1], 2 * dashes).reshape(dashes, 4):
        pen.line(dash.tolist(), _CALIPER_COLOUR)
    for x, y in ends:
        pen.line([x - arm_px, y, x + arm_px, y], _CALIPER_COLOUR, 2)
        pen.line([x, y - arm_px, x, y + arm_px], _CALIPER_COLOUR, 2)


def _wrapped(text: str, font: ImageFont.FreeTypeFont, width_px: int) -> Iterator[str]:
    while font.getlength(text) > width_px:
        fitting = next(n for n in range(len(text), 0, -1) if font.getlength(text[:n]) <= width_px)
        end = space if (space := text.rfind(" ", 0, fitting + 1)) > 0 else fitting
        yield text[:end]
        text = text[end:].lstrip()
    yield text


@cache
def _font(size_px: int) -> ImageFont.FreeTypeFont:
    """Pillow's own font lacks accents. Matplotlib ships one that has them, but is slow to import."""
    package = Path(str(getattr(find_spec("matplotlib"), "origin", ""))).parent
    return ImageFont.truetype(package / "mpl-data/fonts/ttf/DejaVuSans.ttf", size_px)
