"""Keeping a long job's model in step with an alias of the registry."""

import logging
from collections.abc import Callable
from dataclasses import replace

from ..prediction.predictor import Predictor
from .lookup import DEFAULT_NAME, RegistryOptions, resolve

logger = logging.getLogger(__name__)

Loaded = tuple[Predictor, str]
"""A model, and the `--model` value that gives exactly this one."""


class Follower:
    """Holds the model that the options mean: by default the champion, whichever version that is by now.

    Args:
        options: As the user gave them. A folder or a numbered version never changes.
        load: Builds the model that some options choose.

    Attributes:
        current: The model to use. Any thread may read it.
    """

    def __init__(self, options: RegistryOptions, load: Callable[[RegistryOptions], Loaded]) -> None:
        self._options, self._load = options, load
        self._alias = options.model or f"models:/{options.model_name or DEFAULT_NAME}@champion"
        self.current = load(options)

    def refresh(self) -> None:
        """Load the version that the alias has moved to. If that raises `UserError`, the last one stays."""
        store = self._options.store
        if store and self._alias.startswith("models:"):
            version = resolve(self._alias, store)
            if version not in (None, self.current[1]):
                self.current = self._load(replace(self._options, model=version))
                logger.info("Now segmenting with %s.", version)
