"""The routes for training."""

from dataclasses import asdict
from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from ...errors import UserError
from ..views import View, readable
from .common import Message, Open

router = APIRouter(prefix="/api/training")

_REPORT_POLICY = (
    "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
)
_DARK = b"""<style>@media screen {
  body { color: #d9e0e6; background: #0b0e11; }
  :root { color-scheme: dark; } th, td { border-color: #2b343d; }
  small, figcaption, footer { color: #8f9ca8; } .notice { background: #3a2f14; } .key { color: #000; }
}</style></head>"""


class Start(Message):
    """Whether to go on with the stopped run."""

    resume: bool = False


class Promotion(Message):
    """As the options of `promote`."""

    reason: str = ""
    force: bool = False


@router.get("")
def progress(workspace: Open) -> View:
    """Return how the latest run stands."""
    found = workspace.training()
    return asdict(found) | {"folder": readable(found.folder)}


@router.post("")
def start(workspace: Open, start: Start) -> None:
    """Start a run."""
    workspace.dataset.trainer.start(resume=start.resume)


@router.delete("")
def stop(workspace: Open) -> None:
    """Stop the run, which can then be resumed."""
    workspace.dataset.trainer.stop()


@router.get("/report")
def report(workspace: Open) -> HTMLResponse:
    """Answer with the latest run's report."""
    if (found := workspace.training()).state != "finished":
        raise UserError("There is no report until the run has finished.")
    page = Path(found.folder, "report.html").read_bytes().replace(b"</head>", _DARK, 1)
    return HTMLResponse(page, headers={"Content-Security-Policy": _REPORT_POLICY})


@router.post("/promotion")
def promote(workspace: Open, promotion: Promotion) -> str:
    """Make the latest run's model the champion."""
    return workspace.dataset.trainer.promote(reason=promotion.reason, force=promotion.force)
