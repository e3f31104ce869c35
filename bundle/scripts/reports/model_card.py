"""What is said of a model in its card, its registry tags and `promote`. All of it may be shared."""

from collections.abc import Mapping
from typing import Any

from ..evaluation.metrics import METRICS
from ..evaluation.summary import headline

_CARD = """\
# SonoSwitch model

It segments {names} in 2D ultrasound.

| | |
|---|---|
{table}

Result of the {scored_by}: {result}

These scores hold only for images like the training site's. {normals}
This is not a certified medical device: a person must review every result.
Load the model with `sonoswitch.api.load_model`, or pass this folder as `--model`.
"""
_NORMALS = {
    True: "Its training outlines include images without a lesion.",
    False: "It was shown no image without a lesion, and will mark one on normal scans too.",
}


def model_facts(provenance: Mapping[str, Any]) -> dict[str, str]:
    """Return a model's recipe, data counts and scores, each under a name that suits a registry tag."""
    scores = provenance["test"]
    facts = {name: provenance[name] for name in ("recipe", "steps", "synthetic", "scored_by")}
    facts |= {f"images_{part}": count for part, count in provenance["counts"].items()}
    facts |= {name: scores[name] for name in ("cases", "misses", "false_alarm_rate")}
    facts |= {name: scores[name]["mean"] for name in METRICS}
    facts |= {f"dice_{end}": scores["dice"][end] for end in ("ci_low", "ci_high")}
    return {name: _text(value) for name, value in facts.items()}


def model_card(metadata: Mapping[str, Any]) -> str:
    """Describe a model in Markdown."""
    provenance = metadata["provenance"]
    return _CARD.format(
        names=", ".join(f"`{name}`" for name in metadata["classes"][1:])
        + (" (from synthetic phantoms)" if provenance["synthetic"] else ""),
        table="\n".join(f"| {name} | {value} |" for name, value in model_facts(provenance).items()),
        scored_by=provenance["scored_by"],
        result=headline(provenance["test"]),
        normals=_NORMALS[provenance["has_normals"]],
    )


def _text(value: object) -> str:
    return "not measured" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)
