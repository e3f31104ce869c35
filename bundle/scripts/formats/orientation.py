"""Which way up a volume's slices are.

ITK lays a picture's columns towards L and its rows towards P, and tools that reorient a file keep each
voxel's place. A turn is nibabel's orientation: the axis that each stored one becomes, with -1 to flip it.
"""

from collections.abc import Sequence

import numpy as np
from nibabel.orientations import apply_orientation, axcodes2ornt, inv_ornt_aff, io_orientation, ornt_transform

Turn = list[list[int]]

_NO_TURN = [[0, 1], [1, 1], [2, 1]]
_ALIGNED_COSINE = 0.95
_ORIGIN_TOLERANCE = 0.01  # Of a voxel.


def upright_turn(affine: np.ndarray, grid: Sequence[int], *, is_sequence: bool = False) -> Turn | None:
    """Return what makes a grid upright, or None if it is so already or its affine does not say.

    An oblique affine says where the probe was, and one that starts at the origin may be a mere spacing.
    Slices are cut another way than they are stored only if that restores a converted picture's origin.
    """
    steps = np.linalg.norm(affine[:3, :3], axis=0)
    if not (np.isfinite(affine).all() and ((steps > 1e-9) & (steps < 1e9)).all()):
        return None
    aligned = abs(affine[:3, :3]) / steps >= _ALIGNED_COSINE
    if not (aligned.any(axis=0).all() and aligned.any(axis=1).all()):
        return None
    turn = ornt_transform(io_orientation(affine), axcodes2ornt("LPS")).astype(int)
    was_picture = _is_at_origin(affine @ inv_ornt_aff(turn, grid), 3)
    if turn[2, 0] == 2 and (was_picture or not _is_at_origin(affine, 2)):
        turn[2, 1] = 1  # Frames are numbered as the file's slices are.
    elif is_sequence or not was_picture:
        return None
    turn[np.equal(grid, 1), 1] = 1
    return None if turn.tolist() == _NO_TURN else turn.tolist()


def turned(voxels: np.ndarray, turn: Turn | None) -> np.ndarray:
    """Return a view of (columns, rows, slices, ...) voxels that is upright."""
    return apply_orientation(voxels, np.array(turn or _NO_TURN))


def turned_back(voxels: np.ndarray, turn: Turn | None) -> np.ndarray:
    """Return a view of upright (columns, rows, slices) voxels in the order of their file."""
    return apply_orientation(voxels, ornt_transform(np.array(_NO_TURN), np.array(turn or _NO_TURN)))


def stored_grid(grid: Sequence[int], turn: Turn | None) -> list[int]:
    """Return the sizes of a file's axes, given its upright (columns, rows, slices)."""
    return [grid[axis] for axis, _ in turn or _NO_TURN]


def _is_at_origin(affine: np.ndarray, axes: int) -> bool:
    return bool(
        (abs(affine[:axes, 3]) <= _ORIGIN_TOLERANCE * np.linalg.norm(affine[:axes, :3], axis=1)).all()
    )
