"""The `promote` workflow: point the alias `champion` at a registered version."""

import getpass
import json
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from mlflow import MlflowClient

from ..config.request import Request
from ..dataset.groups import ENOUGH_PATIENTS
from ..errors import UserError, bullets
from ..registry.lookup import (
    DEFAULT_NAME,
    FoundModel,
    RegistryOptions,
    find_model,
    find_registered,
    parse_address,
)
from ..registry.store import Store
from ..registry.tracker import KEY_TAG
from ..reports.model_card import model_facts

logger = logging.getLogger(__name__)

_PROMOTED = "champion."
_MIN_DICE, _MIN_SPECIFICITY = 0.1, 0.5


@dataclass(frozen=True, kw_only=True)
class _Options(RegistryOptions):
    force: bool = False
    reason: str = ""


def run(request: Request) -> None:
    """Show the candidate beside the champion and, unless it is useless or worse, move the alias."""
    options = request.config().read(_Options)
    if (store := options.store) is None or store.is_empty:
        raise UserError("There is no registry here. Train a model first, or give --tracking_uri.")
    candidate = _candidate(options.model, options.model_name or DEFAULT_NAME, store)
    name, version = map(parse_address(candidate.address).__getitem__, ("name", "version"))
    champion = find_registered(f"models:/{name}@champion", store)
    if champion and champion.address == candidate.address:
        logger.info("%s is the champion already.", candidate.address)
        return
    logger.info(_comparison({"candidate": candidate} | ({"champion": champion} if champion else {})))
    with store.client() as client:
        is_rollback = any(tag.startswith(_PROMOTED) for tag in client.get_model_version(name, version).tags)
        objection = _objection(candidate, None if is_rollback else champion)
        if objection and not options.force:
            raise UserError(
                f"{candidate.address} {objection}. To promote it anyway, give --force and --reason."
            )
        record = {"by": getpass.getuser(), "reason": options.reason, "overruled": objection}
        record["replaces"] = champion.address if champion else ""
        now = datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ")
        client.set_model_version_tag(name, version, _PROMOTED + now, json.dumps(record))
        if champion:  # It may have been made the champion by hand, and rolling back to it must be as easy.
            client.set_model_version_tag(
                name, parse_address(champion.address)["version"], f"{_PROMOTED}until", now
            )
        client.set_registered_model_alias(name, "champion", version)
    logger.info("%s is now the champion.", candidate.address)
    if champion:
        logger.info("To roll back, promote --model %s", champion.address)


def _objection(candidate: FoundModel, champion: FoundModel | None) -> str:
    """Say how a candidate is useless, or worse than the champion on the same cases."""
    scores = candidate.model.provenance["test"]
    if scores["cases"] and (
        scores["dice"]["mean"] < _MIN_DICE or scores["specificity"]["mean"] < _MIN_SPECIFICITY
    ):
        return "is useless: it finds next to nothing, or marks most of the background"
    if champion and _on_same_cases(candidate.model.provenance, champion.model.provenance):
        theirs = champion.model.provenance["test"]
        if scores["cases"] and scores["dice"]["mean"] < theirs["dice"]["mean"]:
            return "has a lower Dice than the champion on the same cases"
        for name, error in {"false_alarms": "false alarms", "missed": "missed lesions"}.items():
            if _rate(scores, name) > _rate(theirs, name):
                return f"has more {error} than the champion on the same cases"
    return ""


def _rate(scores: Mapping[str, Any], name: str) -> float:
    """A model of format 2 withholds nothing, so its masks tell."""
    by_masks = {
        "false_alarms": scores["false_alarm_rate"],
        "missed": scores["misses"] / max(1, scores["cases"]),
    }
    return (scores[name]["mean"] if name in scores else by_masks[name]) or 0


def _on_same_cases(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    return first["test_key"] == second["test_key"] != ""


def _candidate(address: str | None, name: str, store: Store) -> FoundModel:
    """Open the version itself, so that a damaged one never becomes the champion."""
    if address is not None and address.startswith("models:"):
        return find_model(address, store)
    key = address and find_model(address, store).model.provenance["run_key"]
    with store.client() as client:
        versions = _versions(client, name, key)
    if len(versions) > 1:
        lines = (f"{version}: {summary}" for version, summary in versions.items())
        raise UserError(f"Say which version to promote, with --model:{bullets(lines)}")
    if not versions:
        what = f"{address} is not" if address else "No model is"
        raise UserError(f"{what} registered as {name} in {store}. Check --model_name and --tracking_uri.")
    return find_model(next(iter(versions)), store)


def _versions(client: MlflowClient, name: str, key: str | None) -> dict[str, str]:
    query = f"name = '{name}'" + (f" and tags.`{KEY_TAG}` = '{key}'" if key else "")
    return {
        f"models:/{name}/{item.version}": f"{item.tags.get('recipe')}, Dice {item.tags.get('dice')}"
        for item in client.search_model_versions(query, order_by=["version_number DESC"])
    }


def _comparison(models: Mapping[str, FoundModel]) -> str:
    provenances = [found.model.provenance for found in models.values()]
    columns = [
        {"": role, "version": found.address, "classes": ", ".join(found.model.classes[1:])}
        | model_facts(found.model.provenance)
        for role, found in models.items()
    ]
    lines = [f"{name:18}" + "".join(f"{column[name]:26}" for column in columns) for name in columns[0]]
    return "\n".join([*(line.rstrip() for line in lines), *_cautions(*provenances)])


def _cautions(candidate: Mapping[str, Any], champion: Mapping[str, Any] | None = None) -> Iterator[str]:
    scores = candidate["test"]
    if scores["cases"] < ENOUGH_PATIENTS:
        yield f"The candidate's test cases number {scores['cases']}, too few to tell how good it is."
    if champion and _on_same_cases(candidate, champion):
        yield "Both were scored on the same cases and outlines."
    elif champion:
        yield (
            "They were NOT scored on the same cases, so these scores do not compare. "
            "Run `evaluation` with each on one folder."
        )
