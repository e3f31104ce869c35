"""The operations of 3D-ViT's CTAugment, on 8-bit pictures. Each takes magnitudes from 0 to 1."""

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from PIL.Image import Resampling

Operation = Callable[[Image.Image, Sequence[float], np.random.Generator], Image.Image]

_FILTERS = tuple(Resampling[name] for name in ("LANCZOS", "BICUBIC", "BILINEAR", "BOX", "HAMMING", "NEAREST"))
_BINS = 17


def bins_of(name: str) -> tuple[int, ...]:
    """Return the number of bins of each of an operation's magnitudes."""
    return {"identity": (), "rescale": (_BINS, len(_FILTERS))}.get(name, (_BINS,))


def weak_operations(*, relative_translation: bool = False) -> dict[str, Operation]:
    """Return those that move an outline too, which must be a picture of mode P, so that it never blends.

    The authors translate by up to 0.3 px, which does nothing; `relative_translation` makes it 0.3 sides.
    """

    def affine(term: int) -> Operation:
        def move(picture: Image.Image, levels: Sequence[float], _: np.random.Generator) -> Image.Image:
            unit = {2: picture.width, 5: picture.height}.get(term, 1) if relative_translation else 1
            terms = [1.0, 0, 0, 0, 1, 0]
            terms[term] = 0.3 * (2 * levels[0] - 1) * unit
            return picture.transform(picture.size, Image.Transform.AFFINE, terms)

        return move

    return {
        "identity": lambda picture, *_: picture,
        "rescale": _rescale,
        "rotate": lambda picture, levels, _: picture.rotate(round(45 * (2 * levels[0] - 1))),
        **{"shear x": affine(1), "shear y": affine(3), "translate x": affine(2), "translate y": affine(5)},
    }


def _rescale(picture: Image.Image, levels: Sequence[float], _: np.random.Generator) -> Image.Image:
    across, down = (levels[0] / 4 * side for side in picture.size)
    box = (across, down, picture.width - across, picture.height - down)
    return picture.resize(picture.size, _FILTERS[int(levels[1] * len(_FILTERS))], box)


def _blended(change: Callable[[Image.Image], Image.Image]) -> Operation:
    return lambda picture, levels, _: Image.blend(picture, change(picture), levels[0])


def _enhanced(enhancer: Callable[[Image.Image], ImageEnhance._Enhance]) -> Operation:
    return lambda picture, levels, _: enhancer(picture).enhance(0.1 + 1.9 * levels[0])


def _cutout(picture: Image.Image, levels: Sequence[float], rng: np.random.Generator) -> Image.Image:
    """The centre lies in the lower right quarter, as the authors have it."""
    size = np.array(picture.size)
    centre, reach, cut = rng.integers(size // 2, size), (levels[0] * size / 4).astype(int), picture.copy()
    cut.paste(0, (*(centre - reach).tolist(), *(centre + reach).tolist()))
    return cut


STRONG_OPERATIONS: dict[str, Operation] = {
    "autocontrast": _blended(ImageOps.autocontrast),
    "equalise": _blended(ImageOps.equalize),
    "smooth": _blended(lambda picture: picture.filter(ImageFilter.SMOOTH)),
    "blur": _blended(lambda picture: picture.filter(ImageFilter.BLUR)),
    "brightness": _enhanced(ImageEnhance.Brightness),
    "contrast": _enhanced(ImageEnhance.Contrast),
    "sharpness": _enhanced(ImageEnhance.Sharpness),
    "colour": _enhanced(ImageEnhance.Color),
    "cutout": _cutout,
}
