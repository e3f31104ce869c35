"""The routes for carrying outlines through a cine."""

from fastapi import APIRouter

from ...errors import UserError
from ...prediction.carrying import carried
from ..views import View, drawing_view, read_mask
from .common import Message, Open, checked_frame

router = APIRouter(prefix="/api/carried")


class Drafts(Message):
    """The drafts that a person has looked through, by frame."""

    masks: dict[int, str]


@router.get("/{key}")
def draft(workspace: Open, key: str) -> dict[int, View]:
    """Return a draft for each frame that a saved outline reaches. Nothing is saved."""
    archive, outlines = workspace.dataset.archive, workspace.dataset.outlines
    scan = archive.open(entry := archive.entry(key))
    if not any(entry.has_lesion.values()):
        raise UserError("Outline one frame first.")
    saved = {frame: outlines.read(entry, frame).mask for frame in list(entry.has_lesion)}
    drafts = carried(scan, {frame: mask for frame, mask in saved.items() if mask is not None})
    return {frame: drawing_view(mask.unpack(), scan) for frame, mask in sorted(drafts.items())}


@router.put("/{key}")
def accept(workspace: Open, key: str, drafts: Drafts) -> int:
    """Save drafts as guided outlines, where a frame still has none. Return how many."""
    archive, outlines = workspace.dataset.archive, workspace.dataset.outlines
    scan, saved = archive.open(entry := archive.entry(key)), 0
    for frame, text in drafts.masks.items():
        outline = outlines.read(entry, checked_frame(scan, frame))
        mask = read_mask(text, scan, archive.classes.names)
        if outline.mask is None and mask.any():
            outlines.save(entry, frame, mask, seen=outline.revision, is_guided=True)
            saved += 1
    return saved
