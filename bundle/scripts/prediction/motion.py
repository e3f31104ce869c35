"""How one frame of a cine lies on another, and what has changed besides."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

_THUMBNAIL_PX, _MIN_SIDE_PX = 160, 32
_CELL_PX = 4
_FLOW_BLUR_CELLS, _FLOW_NOISE_PX = 0.5, 0.55
_CHANGE_BLUR_PX, _DARK_LEVEL, _LIT_LEVEL = 2.0, 40, 8
_WIDE_QUANTILE = 0.75


@dataclass(frozen=True, kw_only=True)
class Match:
    """A target frame, seen from a source frame.

    Attributes:
        flow: (2, h, w) on a coarse grid: the way from each place of the target to the same tissue in the
            source, down and across, as a share of the frame's height and width.
        shift: The probe's part of that, at the centre.
        deformation: On that grid, how far tissue moves besides the probe, as a share of the frame.
        changes: On that grid, the difference in brightness that motion leaves, as a share of the brightness.
        wide_change: The change that a quarter of the scan exceeds.
    """

    flow: np.ndarray
    shift: np.ndarray
    deformation: np.ndarray
    changes: np.ndarray
    wide_change: float


def shrunk(values: np.ndarray, longer_px: int) -> np.ndarray:
    """Return (H, W) values with no side longer than this."""
    scale = min(1, longer_px / max(values.shape))
    height, width = (max(_MIN_SIDE_PX, round(side * scale)) for side in values.shape)
    return cv2.resize(values, (width, height), interpolation=cv2.INTER_AREA)


def thumbnail(frame: np.ndarray) -> np.ndarray:
    """Return the small uint8 picture of a frame on which motion is found."""
    return shrunk(cv2.convertScaleAbs(frame, alpha=255), _THUMBNAIL_PX)


def register(target: np.ndarray, source: np.ndarray) -> Match:
    """Match two thumbnails by dense inverse search (Kroeger et al., ECCV 2016).

    Speckle makes that flow noisy. So the probe's rigid motion is fitted to it, and of the rest only what
    exceeds the noise is kept: a still lesion keeps its shape, and a heart still beats.
    """
    size, cells = np.array(target.shape)[:, None, None], tuple(side // _CELL_PX for side in target.shape)
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    search.setFinestScale(1)
    search.setPatchStride(3)
    search.setVariationalRefinementIterations(0)  # It would smooth a heart's contraction away.
    dense = search.calc(target, source, None)  # type: ignore[call-overload]
    flow = cv2.GaussianBlur(_resized(dense, cells), (0, 0), _FLOW_BLUR_CELLS).transpose(2, 0, 1)[::-1]
    is_lit = _resized(np.maximum(target, source), cells) > _LIT_LEVEL
    is_lit |= is_lit.sum() < 3
    rigid = _rigid_part(flow, (_grid(cells) + 0.5) * size / np.array(cells)[:, None, None], is_lit)
    squares = np.square(flow - rigid).sum(0)
    rest = (flow - rigid) * squares / (squares + _FLOW_NOISE_PX**2)
    flow = ((rigid + rest) / size).astype(np.float32)
    changes = _resized(_changes(target, source, flow), cells)
    return Match(
        flow=flow,
        shift=(rigid / size).mean((1, 2)),
        deformation=np.hypot(*rest / size) * is_lit,
        changes=changes,
        wide_change=float(np.quantile(changes[is_lit], _WIDE_QUANTILE)),
    )


def warped(values: np.ndarray, flow: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Carry a source's (C, H, W) float32 values onto the target. Also say where the source sees it."""
    shape = values.shape[1:]
    rows, columns = (
        _resized(own * side, shape) + at for own, side, at in zip(flow, shape, _grid(shape), strict=True)
    )
    moved = [
        cv2.remap(own, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for own in values
    ]
    return np.stack(moved), (rows > -1) & (rows < shape[0]) & (columns > -1) & (columns < shape[1])


def _rigid_part(flow: np.ndarray, places: np.ndarray, is_lit: np.ndarray) -> np.ndarray:
    """Fit a shift and a turn, as complex numbers, with less weight each round for what moves otherwise."""
    at, moves = (own[0] + 1j * own[1] for own in (places, flow))
    weights = 1.0 * is_lit
    for _ in range(4):
        offsets, shift = at - np.average(at, weights=weights), np.average(moves, weights=weights)
        turn = np.angle(np.sum(weights * offsets.conj() * (offsets + moves - shift)))
        rigid = shift + offsets * (np.exp(1j * turn) - 1)
        weights = is_lit / (np.square(abs(moves - rigid)) + _FLOW_NOISE_PX**2 / 4)
    return np.stack([rigid.real, rigid.imag])


def _changes(target: np.ndarray, source: np.ndarray, flow: np.ndarray) -> np.ndarray:
    (moved,), is_seen = warped(source[None].astype(np.float32), flow)
    difference, total = (
        cv2.GaussianBlur(own, (0, 0), _CHANGE_BLUR_PX) for own in ((target - moved) * is_seen, target + moved)
    )
    return abs(difference) / (total / 2 + _DARK_LEVEL)


def _resized(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    method = cv2.INTER_AREA if shape[0] < len(values) else cv2.INTER_LINEAR
    return cv2.resize(values, shape[::-1], interpolation=method)


@lru_cache(maxsize=8)
def _grid(shape: tuple[int, ...]) -> np.ndarray:
    return np.indices(shape, dtype=np.float32)
