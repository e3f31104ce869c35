"""What is said of a model in its card, its registry tags and `promote`. All of it may be shared."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..evaluation.metrics import METRICS
from ..evaluation.summary import headline

_CARD = """\
# SonoSwitch model

It segments {names} in 2D ultrasound.{sources}

| | |
|---|---|
{table}

Result of the {scored_by}: {result}

These scores hold only for images like the training site's. {normals}
This is not a certified medical device: a person must review every result.
Load the model with `sonoswitch.api.load_model`, or pass this folder as `--model`.
"""
_SOURCES = {"body_parts": "Body part", "scanners": "Scanners"}
_SCREENED = "It withholds a scan that it cannot tell, or that is unlike those images."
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
    facts |= {
        name: scores.get(name, {}).get("mean") for name in (*METRICS, "false_alarms", "missed", "withheld")
    }
    facts |= {f"dice_{end}": scores["dice"][end] for end in ("ci_low", "ci_high")}
    return {name: _text(value) for name, value in facts.items()}


def model_card(metadata: Mapping[str, Any]) -> str:
    """Describe a model in Markdown."""
    provenance = metadata["provenance"]
    return _CARD.format(
        names=_listed(metadata["classes"][1:])
        + (" (from synthetic phantoms)" if provenance["synthetic"] else ""),
        table="\n".join(f"| {name} | {value} |" for name, value in model_facts(provenance).items()),
        scored_by=provenance["scored_by"],
        result=headline(provenance["test"]),
        normals=_SCREENED if provenance.get("has_screen") else _NORMALS[provenance["has_normals"]],
        sources="".join(
            f" {title}: {_listed(provenance[key])}." for key, title in _SOURCES.items() if provenance.get(key)
        ),
    )


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name.replace('`', '')}`" for name in names)


def _text(value: object) -> str:
    return "not measured" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)
