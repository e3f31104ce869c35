"""The routes for outlining."""

from collections import Counter
from functools import partial
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response

from ..archive import Archive, Entry
from ..outlines import Outline
from ..queue import LESIONS, NORMALS
from ..views import View, drawing_view, read_mask, readable, scan_view
from ..workspace import Workspace
from .common import Edit, Message, Open, checked_frame, edited, page_of, picture_response, pixels_of

router = APIRouter(prefix="/api/scans")

_DRAFT_NOTES = {
    "found": "The model's draft. It is saved once you accept or change it.",
    "none": "The model sees no lesion.",
    "withheld": "The model cannot tell. Any outline is a guess, and is not saved.",
}


class Save(Message):
    """A frame's new outline, as in `Outlines.save`. An empty mask is saved only if it `is_normal`."""

    mask: str | None = None
    is_normal: bool = False
    is_guided: bool = False
    seen: str
    visit: str = ""


class Restore(Message):
    """An earlier outline to bring back."""

    version: str
    seen: str


class ClassName(Message):
    """A class's new name."""

    number: int
    name: str


@router.get("")
def list_scans(workspace: Open, show: str = "all", search: str = "", after: str = "") -> list[View]:
    """Return a page of the queue."""
    items = (
        {"key": entry.key, "name": readable(entry.name), "group": "", "state": entry.state, "tags": []}
        for entry in workspace.dataset.queue
    )
    return page_of(items, show=show, search=search, after=after)


@router.get("/progress")
def progress(workspace: Open) -> View:
    """Count the outlines, and say what is lacking."""
    dataset = workspace.dataset
    states = Counter(entry.state for entry in dataset.archive.entries.values())
    return {
        "total": states.total(),
        "outlined": {"count": states["outlined"], "goal": LESIONS},
        "normal": {"count": states["normal"], "goal": NORMALS},
        "advice": list(dataset.queue.advice()),
        "notes": [workspace.assistant.status, readable(workspace.model_note)],
    }


@router.put("/classes")
def name_class(workspace: Open, change: ClassName) -> None:
    """Rename a class, or add one."""
    workspace.dataset.archive.classes.name(change.number, change.name)


@router.get("/{key}")
def show(
    workspace: Open, key: str, frame: int | None = None, ahead: Annotated[list[str] | None, Query()] = None
) -> View:
    """Return a frame's outline or else a draft. With the keys `ahead`, a person is staying at this frame."""
    archive = workspace.dataset.archive
    entry = archive.entry(key)
    frame = _first_frame(archive, entry) if frame is None else checked_frame(archive.open(entry), frame)
    scan, outline = archive.open(entry), workspace.dataset.outlines.read(entry, frame)
    view, mask = _view(workspace, entry, frame, outline), outline.mask
    if ahead is not None:
        classes = archive.classes.names
        later = [partial(_first_pixels, archive, archive.entry(own)) for own in ahead[:3] if own]
        pixels = pixels_of(scan, frame)
        draft = view["kind"] == "none" and not view["locked"] and workspace.assistant.draft(pixels, classes)
        if draft and "unfamiliar" not in draft.flags:
            mask, view["note"] = draft.frames[0].mask, _DRAFT_NOTES[draft.outcome]
        workspace.assistant.prepare([lambda: pixels, *later], classes)
    return view | {"drawing": drawing_view(np.zeros(scan.shape, np.uint8) if mask is None else mask, scan)}


@router.get("/{key}/thumbnail")
def thumbnail(workspace: Open, key: str) -> Response:
    """Answer with the frame that is shown first, small."""
    entry = (archive := workspace.dataset.archive).entry(key)
    return picture_response(archive.open(entry), _first_frame(archive, entry), is_thumbnail=True)


@router.get("/{key}/{frame}/picture")
def picture(workspace: Open, key: str, frame: int) -> Response:
    """Answer with a frame."""
    archive = workspace.dataset.archive
    return picture_response(archive.open(archive.entry(key)), frame)


@router.post("/{key}/{frame}/edit")
def edit(workspace: Open, key: str, frame: int, edit: Edit) -> View:
    """Return a mask as an edit leaves it."""
    archive = workspace.dataset.archive
    return edited(edit, archive.open(archive.entry(key)), frame, archive.classes.names, workspace.assistant)


@router.put("/{key}/{frame}")
def save(workspace: Open, key: str, frame: int, save: Save) -> View:
    """Save an outline. Erasing all of one leaves the frame unlabelled, and not normal."""
    archive = workspace.dataset.archive
    scan = archive.open(entry := archive.entry(key))
    mask = np.zeros(scan.shape, np.uint8)
    if save.mask and not save.is_normal:
        mask = read_mask(save.mask, scan, archive.classes.names)
    outline = workspace.dataset.outlines.save(
        entry,
        checked_frame(scan, frame),
        mask if save.is_normal or mask.any() else None,
        seen=save.seen,
        visit=save.visit,
        is_guided=save.is_guided,
    )
    workspace.assistant.learn_from(archive)
    return _view(workspace, entry, frame, outline)


@router.post("/{key}/{frame}/restore")
def restore(workspace: Open, key: str, frame: int, restore: Restore) -> View:
    """Bring back an earlier outline."""
    entry = workspace.dataset.archive.entry(key)
    outline = workspace.dataset.outlines.restore(entry, frame, restore.version, seen=restore.seen)
    return _view(workspace, entry, frame, outline)


def _view(workspace: Workspace, entry: Entry, frame: int, outline: Outline) -> View:
    archive, mask = workspace.dataset.archive, outline.mask
    scan = archive.open(entry)
    kind = (
        "none" if mask is None else "normal" if not mask.any() else "guided" if outline.is_guided else "drawn"
    )
    return scan_view(scan, frame, archive.classes.names) | {
        "key": entry.key,
        "name": readable(entry.name),
        "state": entry.state,
        "kind": kind,
        "marked": sorted(entry.has_lesion),
        "revision": outline.revision,
        "locked": readable(outline.locked),
        "versions": workspace.dataset.outlines.versions(entry, frame),
        "note": "",
    }


def _first_frame(archive: Archive, entry: Entry) -> int:
    """Return an outlined frame, one with a lesion first, or else the middle one."""
    marked = entry.has_lesion
    return max(marked, key=marked.__getitem__, default=archive.open(entry).count // 2)


def _first_pixels(archive: Archive, entry: Entry) -> np.ndarray:
    return pixels_of(archive.open(entry), _first_frame(archive, entry))
