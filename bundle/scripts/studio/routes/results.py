"""The routes for reviewing."""

import re
from itertools import islice
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response

from ...prediction.flags import FLAGS
from ...results.records import ScanRecord
from ..feedback import add_approved
from ..review import best_frame, flags_of
from ..views import View, drawing_view, read_mask, readable, scan_view
from .common import Edit, Message, Open, checked_frame, edited, page_of, picture_response, pixels_of

router = APIRouter(prefix="/api/results")

_SHOWN_FAILURES = 20


class Decision(Message):
    """What a person makes of a result, as in `ResultsFolder.decide`. `is_normal` empties every mask."""

    decision: str
    person: str
    seen: str
    masks: dict[int, str] = {}  # noqa: RUF012  Pydantic copies it.
    is_normal: bool = False


@router.get("")
def list_results(workspace: Open, show: str = "all", search: str = "", after: str = "") -> list[View]:
    """Return a page of the results, in the order in which they need a person."""
    return page_of(map(_item, workspace.review.records()), show=show, search=search, after=after)


@router.get("/progress")
def progress(workspace: Open) -> View:
    """Count the decisions, and name the first inputs that failed, which nobody would otherwise see."""
    decisions, failures = workspace.review.decisions(), workspace.review.failures()
    return {
        "decided": {"count": decisions.total() - decisions["pending"], "goal": decisions.total()},
        "failed": len(failures),
        "failures": [
            readable(f"{name}: {cause}") for name, cause in islice(failures.items(), _SHOWN_FAILURES)
        ],
    }


@router.post("/training")
def add_to_training(workspace: Open) -> View:
    """Add the approved results to the dataset folder."""
    dataset = workspace.dataset
    added, failures = add_approved(workspace.review, dataset.archive, dataset.outlines)
    return {"added": added, "failures": list(map(readable, failures))}


@router.get("/{key}")
def show(
    workspace: Open, key: str, frame: int | None = None, ahead: Annotated[list[str] | None, Query()] = None
) -> View:
    """Return a frame's result. With `ahead`, a person is staying at this frame."""
    record = workspace.review.record(key, is_fresh=frame is None)
    scan = workspace.review.open(record)
    index = best_frame(record) if frame is None else checked_frame(scan, frame)
    if ahead is not None:
        workspace.assistant.prepare([lambda: pixels_of(scan, index)])
    return {
        **scan_view(scan, index, record.classes),
        **_item(record),
        "outcome": record.outcome,
        "flags": [FLAGS[flag] for flag in flags_of(record)],
        "reviewer": record.reviewer,
        "model": readable(record.model),
        "marked": [own.frame for own in record.frames if own.area_px],
        "drawing": drawing_view(workspace.review.mask(record, scan, index), scan),
        "revision": record.revision,
    }


@router.get("/{key}/{frame}/picture")
def picture(workspace: Open, key: str, frame: int) -> Response:
    """Answer with a frame."""
    return picture_response(workspace.review.open(workspace.review.record(key)), frame)


@router.post("/{key}/{frame}/edit")
def edit(workspace: Open, key: str, frame: int, edit: Edit) -> View:
    """Return a mask as an edit leaves it."""
    record = workspace.review.record(key)
    return edited(edit, workspace.review.open(record), frame, record.classes, workspace.assistant)


@router.put("/{key}")
def decide(workspace: Open, key: str, choice: Decision) -> View:
    """Record a decision. Nobody decides on a scan that cannot be shown."""
    record = workspace.review.record(key)
    scan = workspace.review.open(record)
    masks = {frame: read_mask(text, scan, record.classes) for frame, text in choice.masks.items()}
    if choice.is_normal:
        marked = [own.frame for own in record.frames if own.area_px]
        masks = dict.fromkeys(marked, np.zeros(scan.shape, np.uint8))
    return _item(
        workspace.review.decide(key, choice.decision, person=choice.person, seen=choice.seen, masks=masks)
    )


def _item(record: ScanRecord) -> View:
    attributes = record.description["attributes"]
    date = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", attributes.get("StudyDate") or "")
    study = filter(None, (attributes.get("PatientID"), attributes.get("AccessionNumber"), date))
    return {
        "key": record.scan_id,
        "name": readable(record.input),
        "group": readable(" \N{MIDDLE DOT} ".join(study) or record.input.rpartition("/")[0]),
        "state": record.decision,
        "tags": [record.outcome, *flags_of(record)],
    }
