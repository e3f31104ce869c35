"""The recipes that `compare` trains, each with the config of its runs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ..errors import UserError
from .options import WORKFLOWS
from .parser import Config
from .recipes import training_config
from .request import Request

_DECIDED_BY_COMPARE = {*WORKFLOWS["check"].options, "folds", "init_model"}


@dataclass(frozen=True)
class Contender:
    """A name for the table, and the options and ids of `training` that it stands for."""

    name: str
    values: Mapping[str, Any]

    def request(self, seed: int) -> Request:
        """Return the request for one of its runs."""
        return Request(WORKFLOWS["training"], [], {**self.values, "seed": seed})

    def rehearse(self, seed: int) -> None:
        """Raise now what would otherwise wait for the other contenders' training."""
        config = training_config(self.request(seed)).given(num_classes=2)
        config["budget"]
        with torch.device("meta"):
            config["method"].check_batch(config["labeled_batch"], config["unlabeled_batch"])
        for id in config.content:
            if (id == "initial_weights" or id.endswith("_start")) and config[id] is not None:
                config[id].locate()

    @property
    def slug(self) -> str:
        """Its name, fit for a folder."""
        return re.sub(r"[^\w.]+", "-", self.name.lower()).strip("-.")


def read_contenders(config: Config, request: Request) -> list[Contender]:
    """Read `recipes`, each `recipe`, `recipe:network` or a name from `variants`.

    The command's options overrule `shared`, and a contender's own ids overrule both.
    """
    variants, shared = config.content["variants"], config.content["shared"]
    common = WORKFLOWS["training"].options.keys() & request.workflow.options.keys() - {"output_dir", "folds"}
    given = {name: request.option(name) for name in sorted(common) if request.sets(name)}
    contenders = []
    for name in variants if config["recipes"] == ["variants"] else config["recipes"]:
        recipe, _, network = (name, "", "") if Path(name).exists() else name.partition(":")
        own = variants.get(name, {"recipe": recipe} | ({"network": network} if network else {}))
        if fixed := sorted((shared | own).keys() & _DECIDED_BY_COMPARE):
            raise UserError(f"All runs of `compare` share their cases, so a recipe cannot set {fixed[0]}.")
        contenders.append(Contender(name, shared | given | own))
    if not contenders:
        raise UserError("There is nothing to compare. Give --recipes.")
    if len({contender.slug for contender in contenders}) < len(contenders):
        raise UserError("Two of --recipes have the same name, punctuation aside. Rename or remove one.")
    return contenders
