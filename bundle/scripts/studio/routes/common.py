"""What the routes for outlining and for reviewing share."""

from collections.abc import Iterable, Sequence
from itertools import dropwhile, islice
from typing import Annotated, Literal

import numpy as np
from fastapi import Depends, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from ...errors import UserError
from ...formats.scan import Scan
from ..assistant import Assistant
from ..drawing import Point, filled, stroked, with_region, without_regions_at
from ..views import View, drawing_view, picture_of, read_mask
from ..workspace import Workspace

PAGE_ITEMS = 120
_Coordinate = Annotated[float, Field(ge=-1e5, le=1e5)]


async def _workspace(request: Request) -> Workspace:
    return request.app.state.workspace


Open = Annotated[Workspace, Depends(_workspace)]


class Message(BaseModel):
    """What a page sends."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Edit(Message):
    """A change to a mask, which the page keeps. Points are rows and columns.

    Attributes:
        number: The class.
        box: For the outliner, with `clicks`: all that has been said about one lesion.
        points: For the brush or the eraser, with `radius_px`.
    """

    mask: str
    tool: Literal["outliner", "brush", "eraser", "fill", "clear"]
    number: int = Field(1, ge=1)
    box: tuple[float, float, float, float] | None = None
    clicks: list[tuple[_Coordinate, _Coordinate, bool]] = []
    points: list[tuple[_Coordinate, _Coordinate]] = Field([], max_length=20_000)
    radius_px: float = Field(1, gt=0, le=1000)


def edited(edit: Edit, scan: Scan, frame: int, classes: Sequence[str], assistant: Assistant) -> View:
    """Carry out an edit. Nothing is saved."""
    mask = read_mask(edit.mask, scan, classes)
    if edit.number >= len(classes):
        raise UserError(f"There is no class {edit.number}.")
    if edit.tool == "outliner":
        taken: list[Point] = [(row, column) for row, column, is_inside in edit.clicks if not is_inside]
        if edit.box is None and taken and len(taken) == len(edit.clicks):
            mask = without_regions_at(mask, taken)
        else:
            region = assistant.outliner.outline(pixels_of(scan, frame), box=edit.box, clicks=edit.clicks)
            mask = with_region(mask, region, edit.number)
    elif edit.tool in ("brush", "eraser"):
        number = edit.number if edit.tool == "brush" else 0
        mask = stroked(mask, edit.points, radius_px=edit.radius_px, number=number)
    else:
        mask = filled(mask, edit.number) if edit.tool == "fill" else np.zeros_like(mask)
    return drawing_view(mask, scan)


def checked_frame(scan: Scan, frame: int) -> int:
    """Return a frame's index, or raise `UserError` if the scan has no such frame."""
    if not 0 <= frame < scan.count:
        raise UserError(f"This scan has no frame {frame}.")
    return frame


def pixels_of(scan: Scan, frame: int) -> np.ndarray:
    """Decode one frame, or raise `UserError`."""
    return next(scan.frames([checked_frame(scan, frame)]))


def picture_response(scan: Scan, frame: int, *, is_thumbnail: bool = False) -> Response:
    """Answer with one frame."""
    return Response(picture_of(pixels_of(scan, frame), is_thumbnail=is_thumbnail), media_type="image/png")


def page_of(items: Iterable[View], *, show: str, search: str, after: str) -> list[View]:
    """Return the next items after a key that are in a state, and have some text in their name."""
    rest = islice(dropwhile(lambda item: item["key"] != after, items), 1, None) if after else items
    wanted = (
        item
        for item in rest
        if show in ("all", item["state"])
        and search.casefold() in f"{item['name']} {item['group']}".casefold()
    )
    return list(islice(wanted, PAGE_ITEMS))
