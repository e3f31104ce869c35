"""Finding the scan inside the scanner's frame and text (Qu et al. 2026, section IV-B)."""

import numpy as np
from PIL import Image
from scipy import ndimage

_WORKING_SIDE_PX = 256
_GROUND_LEVELS = 2  # How far compression moves a flat ground, out of 255.
_GROUND_SHARE = 0.4
_TEXT_PX = 9
_PANE_SHARE = 0.15
_MARGIN_PX = 4
_MIN_SIDE_SHARE, _MAX_AREA_SHARE = 0.35, 0.9


def find_scan_area(frame: np.ndarray) -> tuple[slice, slice]:
    """Return the rows and columns of an (H, W) frame in [0, 1] that hold the scan.

    It looks at the pixels alone, at a fixed size, so a DICOM file and its screenshot agree. Where it
    finds no flat ground around a scan of a credible size, it returns the whole frame.
    """
    whole = slice(0, frame.shape[0]), slice(0, frame.shape[1])
    shape = np.maximum(np.round(np.multiply(frame.shape, _WORKING_SIDE_PX / max(frame.shape))), 1)
    small = Image.fromarray(255 * frame.astype(np.float32)).resize(
        (int(shape[1]), int(shape[0])), Image.Resampling.BOX
    )
    panes = _find_panes(np.asarray(small).clip(0, 255).round().astype(np.int16))
    if not panes.any():
        return whole
    (box,) = ndimage.find_objects(panes.view(np.uint8))
    edges = [(side.start - _MARGIN_PX, side.stop + _MARGIN_PX) for side in box] / shape[:, None]
    edges = edges.clip(0, 1)
    if np.diff(edges).min() < _MIN_SIDE_SHARE or np.diff(edges).prod() > _MAX_AREA_SHARE:
        return whole
    (top, bottom), (left, right) = (edges * np.array(frame.shape)[:, None]).round().astype(int).tolist()
    return (slice(top, bottom), slice(left, right)) if top < bottom and left < right else whole


def _find_panes(grey: np.ndarray) -> np.ndarray:
    """Mark the large areas that differ from the ground: one, or two in a side-by-side view."""
    rim = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    ground = np.bincount(rim).argmax()
    if (abs(rim - ground) <= _GROUND_LEVELS).mean() < _GROUND_SHARE:
        return np.zeros(grey.shape, dtype=bool)
    # Letters and scales are too thin to survive an opening; a banner is thick, but flat between its letters.
    is_flat = ndimage.maximum_filter(grey, 3) == ndimage.minimum_filter(grey, 3)
    is_banner = is_flat & (grey > ground + 8 * _GROUND_LEVELS)
    is_echo = (abs(grey - ground) > _GROUND_LEVELS) & ~is_banner
    thick = ndimage.maximum_filter(ndimage.minimum_filter(is_echo, _TEXT_PX), _TEXT_PX)
    regions, _ = ndimage.label(thick)
    areas = np.bincount(regions[thick], minlength=1)
    return thick & (areas >= _PANE_SHARE * areas.max())[regions]
