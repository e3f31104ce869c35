"""What a person gives the outliner: a box, clicks, or both."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch

from ..errors import UserError
from ..networks.sam import BOTTOM_RIGHT, INSIDE, OUTSIDE, TOP_LEFT

MAX_CLICKS = 64


class Box(NamedTuple):
    """Edges in pixels, as in a slice: `bottom` and `right` lie just past the lesion."""

    top: float
    left: float
    bottom: float
    right: float


class Click(NamedTuple):
    """A pixel, and whether it belongs to the lesion."""

    row: int
    column: int
    is_inside: bool


@dataclass(frozen=True)
class Prompts:
    """All that has been said about one lesion, on an image of (H, W) `shape`."""

    shape: tuple[int, ...]
    box: Box | None = None
    clicks: tuple[Click, ...] = ()

    @classmethod
    def checked(
        cls, shape: tuple[int, ...], box: Sequence[float] | None, clicks: Iterable[Sequence[float]]
    ) -> Self:
        """Return a caller's prompts, with the box cut to the image, or raise `UserError`."""
        own = tuple(_checked_click(click, shape) for click in clicks)
        if box is None and not any(click.is_inside for click in own):
            raise UserError("There is nothing to outline. Give a box, or a click inside the lesion.")
        if len(own) > MAX_CLICKS:
            raise UserError(f"An outline takes at most {MAX_CLICKS} clicks, not {len(own)}. Start it again.")
        return cls(shape, None if box is None else _checked_box(box, shape), own)

    @property
    def earlier(self) -> Self | None:
        """The prompts before the last click, if they pointed at anything."""
        rest = self.clicks[:-1]
        points_at_something = self.box or any(click.is_inside for click in rest)
        return replace(self, clicks=rest) if self.clicks and points_at_something else None

    def then(self, click: Click) -> Self:
        """Return these prompts with one more click."""
        return replace(self, clicks=(*self.clicks, click))

    def points(self, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the points and their kinds, as `SamDecoder` takes them."""
        points = [(*self.box[:2], TOP_LEFT), (*self.box[2:], BOTTOM_RIGHT)] if self.box else []
        points += [(row + 0.5, col + 0.5, INSIDE if inside else OUTSIDE) for row, col, inside in self.clicks]
        table = torch.tensor(points, dtype=torch.float32, device=device)
        return table[:, :2] / table.new_tensor(self.shape), table[:, 2].long()


def _checked_box(box: Sequence[float], shape: tuple[int, ...]) -> Box:
    edges = _numbers(box, 4, "A box is (top, left, bottom, right)")
    cut = Box(*edges.clip(0, shape * 2).tolist())
    if cut.top >= cut.bottom or cut.left >= cut.right:
        raise UserError(
            f"The box {box} covers none of the {shape[0]} rows and {shape[1]} columns. "
            "Give (top, left, bottom, right), in pixels."
        )
    return cut


def _checked_click(click: Sequence[float], shape: tuple[int, ...]) -> Click:
    form = "A click is (row, column, True or False)"
    row, column, is_inside = _numbers(click, 3, form)
    if is_inside not in (0, 1):
        raise UserError(f"{form}, not {click!r}.")
    if not (0 <= row < shape[0] and 0 <= column < shape[1]):
        raise UserError(f"The click {click} lies outside the {shape[0]} rows and {shape[1]} columns.")
    return Click(int(row), int(column), bool(is_inside))


def _numbers(values: Sequence[float], count: int, form: str) -> np.ndarray:
    try:
        numbers = np.array(values, dtype=float)
    except TypeError, ValueError, OverflowError:
        numbers = np.zeros(0)
    if numbers.shape != (count,) or not np.isfinite(numbers).all():
        raise UserError(f"{form}, not {values!r}.")
    return numbers
