"""A merged config, whose items are built on demand and fail with one clear message."""

import copy
import inspect
import json
import re
from collections import UserString
from collections.abc import Collection
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml
from monai.bundle import ConfigParser
from monai.bundle.utils import merge_kv
from monai.utils.misc import CheckKeyDuplicatesYamlLoader

from ..errors import UserError, causes, root_cause
from ..model.parts import LOCATOR


class _YamlLoader(CheckKeyDuplicatesYamlLoader):
    """MONAI's loader, which also reads `1e-4` as the number that it is in JSON."""


_YamlLoader.add_constructor("tag:yaml.org,2002:merge", lambda *_: "<<")  # Its check of keys trips on a merge.
_YamlLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


@lru_cache(maxsize=64)
def _parse_yaml(data: bytes) -> Any:
    """Each run of a comparison reads the same files, and this parser is slow."""
    return yaml.load(data, _YamlLoader)


def read_config(path: Path) -> dict[str, Any]:
    """Read a YAML or JSON file of ids and their values."""
    try:
        content = (json.loads if path.suffix.lower() == ".json" else _parse_yaml)(path.read_bytes())
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise UserError(f"The config {path} cannot be read: {error}") from error
    if not isinstance(content, dict):
        raise UserError(f"The config {path} must map ids to values, as in `max_iters: 100`.")
    return {str(id): value for id, value in copy.deepcopy(content).items()}


class Config:
    """MONAI's parser, refusing edits that would have no effect. `config[id]` builds an item once."""

    def __init__(self, content: dict[str, Any]) -> None:
        self._parser = ConfigParser(copy.deepcopy(content))
        self._parser.locator = LOCATOR

    @property
    def content(self) -> dict[str, Any]:
        """The items as written."""
        return self._parser.get()

    def expanded(self) -> dict[str, Any]:
        """Return the items with their macros and relative ids written out."""
        self._parser.resolve_macro_and_relative_ids()
        return self.content

    def edit(self, id: str, value: Any, *, referenced: Collection[str] = ()) -> None:
        """Apply one line of an overlay: `a#b` sets a leaf, and `+a` extends a list or a dict.

        A new id is taken for a misspelling unless it is in `referenced`, an argument of a component
        (whose constructor will check it), or itself a component inside another item.
        """
        *above, leaf = re.split("#|::", id.removeprefix("+"))
        parent = self._parser.get("#".join(above))
        if id.removeprefix("+") not in self._parser:
            is_known = _is_component(parent) or _is_component(value) if above else leaf in referenced
            if id.startswith("+") or not (isinstance(parent, dict) and is_known):
                close = get_close_matches(leaf, parent if isinstance(parent, dict) else (), n=1)
                hint = f"Did you mean {'#'.join([*above, *close])}?" if close else "See --help."
                raise UserError(f"{id} is not an option or an id of this config. {hint}")
        if (
            _is_number(self._parser.get(id))
            and isinstance(value, str)
            and not value.startswith(("$", "@", "%"))
        ):
            raise UserError(f"{id} needs a number, not {value!r}.")
        try:
            merge_kv(self._parser, id, copy.deepcopy(value))
        except ValueError as error:
            raise UserError(f"{id} must add a list to a list, or a dict to a dict.") from error

    def given(self, **values: Any) -> Config:
        """Return a config in which these ids have exactly these values, and nothing is built yet."""
        config = Config({})
        config._parser.update(self.content | {id: _verbatim(value) for id, value in values.items()})
        return config

    def read[T](self, options: type[T]) -> T:
        """Fill a dataclass from the ids that are named like its fields. Others keep their defaults."""
        values = {id: self[id] for id in inspect.signature(options).parameters if id in self.content}
        return options(**{id: value for id, value in values.items() if value is not None})

    def __contains__(self, id: str) -> bool:
        return id in self._parser

    def __getitem__(self, id: str) -> Any:
        try:
            return self._parser.get_parsed_content(id)
        except (RuntimeError, ValueError, KeyError, ImportError) as error:
            for cause in causes(error):
                if isinstance(cause, UserError | OSError):
                    raise cause from None
            component = re.match(r"Failed to instantiate component '(.*?)'", str(error))
            raise UserError(
                f"The config cannot build {component[1] if component else id}. {root_cause(error)}"
            ) from error

    def literal(self, id: str, *, keep: Collection[str] = ()) -> Any:
        """Return an item unbuilt, with its references and expressions replaced by their values.

        References in `keep` stay as they are.
        """
        item = self._parser[id]
        if isinstance(item, dict):
            return {key: self.literal(f"{id}#{key}", keep=keep) for key in item}
        if isinstance(item, list):
            return [self.literal(f"{id}#{index}", keep=keep) for index in range(len(item))]
        if (
            isinstance(item, str)
            and item.startswith(("@", "%"))
            and item[1:] in self._parser
            and item not in keep
        ):
            return self.literal(item[1:], keep=keep)
        value = (
            self[id] if isinstance(item, str) and item.startswith(("$", "@")) and item not in keep else item
        )
        return list(value) if isinstance(value, tuple) else value


def _verbatim(value: Any) -> Any:
    """MONAI would read `#`, `$`, `@` and `%` in text as its syntax."""
    is_syntax = isinstance(value, str) and re.search("#|^[$@%]", value)
    return {"_target_": "builtins.str", "object": UserString(value)} if is_syntax else value


def _is_component(item: object) -> bool:
    return isinstance(item, dict) and "_target_" in item


def _is_number(item: object) -> bool:
    return type(item) in (int, float)
