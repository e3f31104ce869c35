"""Filling the self-contained `report.html` of a workflow."""

from pathlib import Path

import jinja2

from ..dataset.folder import Folder
from ..files import write_text

Picture = tuple[str, str, str]
"""A name, a note and a data URI."""

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_page(output_dir: Path, template: str, folder: Folder, **content: object) -> None:
    """Fill a template, in which all text stays text."""
    page = _TEMPLATES.get_template(template).render(content, synthetic=folder.synthetic)
    write_text(output_dir / "report.html", page)


def frame_name(name: str, index: int, count: int) -> str:
    """Name a frame for a person."""
    return f"{name}, frame {index}" if count > 1 else name
