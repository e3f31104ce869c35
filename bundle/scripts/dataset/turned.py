"""Finding copies that were mirrored, or turned about their centre by any angle."""

from collections.abc import Iterator

import numpy as np
from PIL import Image
from scipy import fft, ndimage

from .neighbours import correlations, unit_rows

_RINGS, _ANGLES = 12, 96
_SIDE_PX, _RADIUS_PX, _BLUR_PX = 48, 22, 2
_RADIUS_SHARE = 0.36
_BLACK = 2 / 255
_HARMONICS, _CANDIDATES = 24, 4
_SAME = 0.75  # Copies of public scans match at over 0.9, and other scans at under 0.55.
_BLOCK = 1024

_POLAR = np.linspace(0.25, 1, _RINGS)[:, None] * np.exp(2j * np.pi * np.arange(_ANGLES) / _ANGLES)
_PLACES = (_SIDE_PX - 1) / 2 + _RADIUS_PX * np.stack([_POLAR.imag, _POLAR.real])


def discs_of(frame: np.ndarray) -> np.ndarray:
    """Return the int8 texture of a frame's middle along rings: a turn shifts it, and a mirror reverses it.

    A turn may have enlarged the canvas, so black corners give a second disc, sized by what is lit.
    """
    areas = [float(frame.size)]
    if frame[[0, 0, -1, -1], [0, -1, 0, -1]].max() <= _BLACK:
        lit = frame > _BLACK
        widths = (frame.shape[1] - lit.argmax(1) - lit[:, ::-1].argmax(1)) * lit.any(1)
        areas += [float(widths.sum())] if 0.4 < widths.sum() / frame.size < 0.97 else []
    picture = Image.fromarray(frame)
    return np.stack([_disc(picture, min(_RADIUS_SHARE * area**0.5, min(frame.shape) / 2)) for area in areas])


def turned_pairs(discs: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield the pairs of (N, rings, angles) discs that match at some angle, mirrored or not.

    The strength of each harmonic is the same at every angle. It finds a few candidates for each disc.
    """
    blocks = np.array_split(discs, 1 + len(discs) // _BLOCK)
    strengths = np.concatenate([abs(_spectra(block)[..., 1 : 1 + _HARMONICS]) for block in blocks])
    strengths = strengths.reshape(len(discs), -1)
    strengths /= strengths.mean(0) + 1e-9
    best, nearest = np.full((len(discs), _CANDIDATES), -np.inf), np.full((len(discs), _CANDIDATES), -1)
    for rows, columns, values in correlations(strengths - strengths.mean(1, keepdims=True)):
        values[rows[:, None] == columns] = -np.inf
        for _ in range(_CANDIDATES):
            place, slot, each = values.argmax(1), best[rows].argmin(1), np.arange(len(rows))
            is_new = (values[each, place] > best[rows, slot]) & (nearest[rows] != columns[place, None]).all(1)
            best[rows[is_new], slot[is_new]] = values[each, place][is_new]
            nearest[rows[is_new], slot[is_new]] = columns[place][is_new]
            values[each, place] = -np.inf
    rows, slots = np.nonzero(best > -np.inf)
    pairs = np.unique(np.sort([rows, nearest[rows, slots]], axis=0).T, axis=0)
    for part in np.array_split(pairs, 1 + len(pairs) // _BLOCK):
        yield from map(tuple, part[best_match(*discs[part.T]) > _SAME].tolist())


def best_match(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the correlation of each pair of discs at its best angle and handedness."""
    one, other = _spectra(first), _spectra(second)
    products = np.stack([(one * other.conj()).sum(1), (one * other).sum(1)])
    return 2 * fft.irfft(products, 2 * _ANGLES).max((0, 2))


def _spectra(discs: np.ndarray) -> np.ndarray:
    return fft.rfft(unit_rows(discs.reshape(len(discs), _RINGS * _ANGLES)).reshape(discs.shape))


def _disc(picture: Image.Image, radius: float) -> np.ndarray:
    centre, reach = np.divide(picture.size, 2), radius
    box = (*(centre - reach).tolist(), *(centre + reach).tolist())
    small = np.asarray(picture.resize((_SIDE_PX, _SIDE_PX), Image.Resampling.BILINEAR, box))
    detail = (small - ndimage.gaussian_filter(small, _BLUR_PX)) * (ndimage.minimum_filter(small, 5) > _BLACK)
    # Equal contrast everywhere, or one lesion's edge would match any other's.
    detail /= np.sqrt(ndimage.uniform_filter(detail**2, 5).clip(0)) + _BLACK / 2
    rings = ndimage.map_coordinates(detail, _PLACES, order=1)
    return (30 * (rings - rings.mean(1, keepdims=True))).clip(-127, 127).round().astype(np.int8)
