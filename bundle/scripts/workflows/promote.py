"""The `promote` workflow: point the alias `champion` at a registered version."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

from mlflow import MlflowClient

from ..data.groups import ENOUGH_PATIENTS
from ..errors import UserError, bullets
from ..registry.card import model_facts
from ..registry.lookup import DEFAULT_NAME, FoundModel, find_model, find_registered, parse_address
from ..registry.store import Store
from ..registry.tracker import KEY_TAG
from .request import Request

logger = logging.getLogger(__name__)


def run(request: Request) -> None:
    """Show the candidate beside the champion, and move the alias."""
    config = request.config()
    store = Store.named(config["tracking_uri"])
    if store is None or store.is_empty:
        raise UserError("There is no registry here. Train a model first, or give --tracking_uri.")
    candidate = _candidate(config["model"], config["model_name"] or DEFAULT_NAME, store)
    parts = parse_address(candidate.address)
    champion = find_registered(f"models:/{parts['name']}@champion", store)
    if champion and champion.address == candidate.address:
        logger.info("%s is the champion already.", candidate.address)
        return
    logger.info(_comparison({"candidate": candidate} | ({"champion": champion} if champion else {})))
    with store.client() as client:
        client.set_registered_model_alias(parts["name"], "champion", parts["version"])
    logger.info("%s is now the champion.", candidate.address)
    if champion:
        logger.info("To roll back, promote --model %s", champion.address)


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
    if scores["misses"] and scores["misses"] == scores["cases"]:
        yield "It MISSED every one of them."
    if champion is None:
        return
    if not candidate["test_key"] or candidate["test_key"] != champion["test_key"]:
        yield (
            "They were NOT scored on the same cases, so these scores do not compare. "
            "Run `evaluation` with each on one folder."
        )
        return
    yield "Both were scored on the same cases and outlines."
    if scores["cases"] and scores["dice"]["mean"] < champion["test"]["dice"]["mean"]:
        yield "The candidate's Dice is LOWER."
