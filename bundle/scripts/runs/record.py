"""A run's record, which lets the same command resume."""

import json
import logging
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ..dataset.cases import Case, OutlineRules, Split, fingerprint_masks
from ..dataset.folder import Folder
from ..errors import UserError, bullets
from ..files import check_format, digest, exists, write_json, write_table
from ..formats.outlines.region import OutlineRef
from ..model.stored import METADATA
from .identity import Identity

logger = logging.getLogger(__name__)

FORMAT_VERSION = 4
RECORD = "run.json"


@dataclass(kw_only=True)
class Run:
    """What a run froze when it began, and how far it has come.

    Attributes:
        identity: What a command must ask for to be this run.
        key: Names the run in MLflow without naming its folder.
        steps: The plan, once it is made.
        replaced: The roles, by fingerprint, of images that were changed while the run was stopped.
        finished: Whether the model, scores and report are written.
        has_model: False for a comparison, which only holds other runs.
    """

    folder: Path
    identity: Identity
    cases: tuple[Case, ...] = ()
    rules: OutlineRules = field(default_factory=OutlineRules)
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    steps: int | None = None
    replaced: dict[str, str] = field(default_factory=dict)
    finished: bool = False
    has_model: bool = True

    @classmethod
    def read(cls, folder: Path) -> Run | None:
        """Return the run that a folder records, if any."""
        path = folder / RECORD
        if not exists(path):
            return None
        try:
            record = json.loads(path.read_bytes())
            check_format(version := record.pop("format_version"), FORMAT_VERSION, path)
            if version == 3:
                record = _from_format_3(record)
            record["identity"] = Identity(**record["identity"])
            cases = tuple(map(_read_case, record.pop("cases")))
            rules = OutlineRules(**record.pop("rules"))
            if record["has_model"]:  # The checkpoint can give a deleted model back.
                record["finished"] &= exists(folder / "model" / METADATA)
            return cls(folder=folder, cases=cases, rules=rules, **record)
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path} is damaged. Restore it, or give another --output_dir.") from error

    def save(self) -> None:
        """Write the record and `split.csv`."""
        rows = (
            {
                "input": c.name,
                "split": c.split,
                "status": "labeled" if c.masks else "unlabeled",
                "group": c.group,
            }
            for c in self.cases
        )
        write_table(self.folder / "split.csv", ("input", "split", "status", "group"), rows)
        record = {name: value for name, value in asdict(self).items() if name != "folder"}
        write_json(self.folder / RECORD, {"format_version": FORMAT_VERSION, **record})

    def conflict(self, identity: Identity, check: Callable[[], Split]) -> str | None:
        """Say why a command with this identity and these data is not this run."""
        if changed := self.identity.differences(identity):
            return f"has other settings ({', '.join(changed)})"
        if not self.finished:
            return None
        split = check()
        drawn = split.drawn if self.has_model else frozenset()  # A comparison may go on with further runs.
        return "was trained on other data" if _data(self.cases, drawn) != _data(split.cases, drawn) else None

    def frozen_split(self, folder: Folder) -> Split:
        """Return the cases that the run began with, naming those whose files have changed since."""
        root = folder.root
        if moved := list(self._moved(folder)):
            raise UserError(
                f"The split has changed since the run in {self.folder} began. Restore it, or start anew with "
                f"another --output_dir:{bullets(moved)}"
            )
        missing = [
            name
            for case in self.cases
            for name in (case.name, *(outline.file for outline in case.masks))
            if not exists(root / name)
        ]
        if missing:
            raise UserError(
                f"The run in {self.folder} needs files that are gone. Restore them, or start anew with "
                f"another --output_dir:{bullets(missing)}"
            )
        now = fingerprint_masks(root, [replace(c, fingerprint=digest(root / c.name)) for c in self.cases])
        changed = [case for case, current in zip(self.cases, now, strict=True) if case != current]
        if changed:
            names = bullets(case.name for case in changed)
            logger.warning("These cases changed since the run began, and are used as they are now:%s", names)
        logger.info("The run keeps the cases that it began with; files added since wait for the next run.")
        self.replaced |= {case.fingerprint: case.role for case in changed}
        self.cases = now
        return Split(root=root, cases=now, rules=self.rules)

    def _moved(self, folder: Folder) -> Iterator[str]:
        """Name the images that the user has since given another split, under their own name or as a copy."""
        given, own = folder.given_splits, {case.name: case for case in self.cases}
        trained = {case.fingerprint: case for case in self.cases if case.split == "train"}
        for name, split in given.items():
            case = own.get(name) or (trained.get(digest(folder.root / name)) if split != "train" else None)
            if case and case.split != split:
                yield f"{name} was in {case.split}, and is now in {split}"
        for name, case in own.items() if folder.listed is not None else ():
            if name in folder.images and name not in (folder.listed or ()):
                yield f"{name} was in {case.split}, and is now in no list"


def _data(cases: Iterable[Case], drawn: frozenset[str]) -> dict[str, object]:
    """Leave out what was inferred from the files, which a later release may infer better."""
    return {
        case.name: replace(
            case,
            split="" if case.name in drawn else case.split,
            group="",
            identities=tuple(name for name in case.identities if name.startswith("patient")),
        )
        for case in cases
    }


def _read_case(record: dict[str, Any]) -> Case:
    record["masks"] = tuple(OutlineRef(*mask) for mask in record["masks"])
    record["identities"] = tuple(record["identities"])
    record["sketches"] = tuple(record.get("sketches", ()))
    return Case(**record)


def _from_format_3(record: dict[str, Any]) -> dict[str, Any]:
    """Format 3 holds a whole config in place of an identity, and calls a case's split its side."""
    record["identity"] = asdict(Identity.of_format_3(record.pop("settings")))
    for case in record["cases"]:
        case["split"] = case.pop("side")
    return record
