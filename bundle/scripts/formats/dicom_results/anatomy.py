"""The body part and the side that a source image states, as an SR's finding site."""

import json
from collections.abc import Mapping

from highdicom import sr
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from .source import SCHEME

_SIDES = {"R": codes.SCT.Right, "L": codes.SCT.Left, "B": codes.SCT.Bilateral}
_UNSTATED = Code("91723000", "SCT", "Anatomical structure")
_CODE_LENGTH = 16


def finding_sites(attributes: Mapping[str, str]) -> list[sr.FindingSite] | None:
    """Return the site that a header states, if it states a body part or a side."""
    side = _SIDES.get(side_of(attributes))
    part = _body_part(attributes)
    return [sr.FindingSite(part or _UNSTATED, laterality=side)] if part or side else None


def side_of(attributes: Mapping[str, str]) -> str:
    """Return `R`, `L` or `B`, if the image or its series states one."""
    return next((attributes[n] for n in ("ImageLaterality", "Laterality") if attributes.get(n) in _SIDES), "")


def _body_part(attributes: Mapping[str, str]) -> Code | None:
    """Take the header's code, else the standard's code of that name, else the header's own word."""
    for parts in json.loads(attributes.get("AnatomicRegionSequence") or "[]"):
        if all(parts):
            return Code(*parts)
    word = attributes.get("BodyPartExamined", "").replace("\\", "/").strip()[:_CODE_LENGTH]
    if not word:
        return None
    names = {name.upper(): name for name in codes.cid4.dir()}
    name = names.get(word.upper())
    return getattr(codes.cid4, name) if name else Code(word, SCHEME, word.capitalize())
