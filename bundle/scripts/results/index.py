"""The SQLite index of a results folder, which keeps the folder's files in step with its records."""

import errno
import json
import os
import re
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import UserError
from ..files import check_format, exists
from .records import Delivery, Event, FrameRecord, InputRecord, Rename, ScanRecord, content_of

FORMAT_VERSION = 2
INDEX = "index.sqlite"

_JSON_COLUMNS = ("description", "classes", "frames", "objects", "stamp", "value")
_TABLES = {
    ScanRecord: "results",
    InputRecord: "inputs",
    Rename: "renames",
    Event: "audit",
    Delivery: "deliveries",
}
_UNDECODED = re.compile("[\udc80-\udcff]")
_PATIENCE_SECONDS = 3600
_SCHEMA = f"""
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS results (
    scan_id TEXT PRIMARY KEY, fingerprint TEXT, input TEXT, place TEXT UNIQUE, description TEXT, classes TEXT,
    model TEXT, model_key TEXT, model_outcome TEXT, outcome TEXT, decision TEXT, reviewer TEXT,
    decided_at TEXT, can_rule_out INTEGER, frames TEXT, objects TEXT, failure TEXT
);
CREATE INDEX IF NOT EXISTS results_by_fingerprint ON results (fingerprint);
CREATE TABLE IF NOT EXISTS inputs (
    name TEXT PRIMARY KEY, stamp TEXT, fingerprint TEXT, scan_id TEXT, failure TEXT, skipped TEXT
);
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS deliveries (
    pacs TEXT, uid TEXT, scan_id TEXT, kind TEXT, refusal TEXT, time TEXT, PRIMARY KEY (pacs, uid)
);
CREATE INDEX IF NOT EXISTS deliveries_by_scan ON deliveries (scan_id);
CREATE TABLE IF NOT EXISTS renames (source TEXT, target TEXT, replaces TEXT);
CREATE TABLE IF NOT EXISTS audit (
    time TEXT DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')), scan_id TEXT, event TEXT, person TEXT, detail TEXT,
    accession TEXT, model TEXT
);
CREATE TRIGGER IF NOT EXISTS audit_keeps_its_words BEFORE UPDATE ON audit
    BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
CREATE TRIGGER IF NOT EXISTS audit_keeps_its_rows BEFORE DELETE ON audit
    BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Index:
    """Records, and the renames that make the files match them, are committed together; the renames follow.

    Whoever next takes the lock finishes those that a kill cut short. So under the lock, each file
    belongs to the record that names it. Each process and each thread opens an `Index` of its own.
    """

    def __init__(self, root: Path) -> None:
        self.root, self._is_locked = root, False
        with self._explained():
            self._database = sqlite3.connect(root / INDEX, timeout=_PATIENCE_SECONDS)
            self._database.row_factory = sqlite3.Row
            check_format(
                self._database.execute("PRAGMA user_version").fetchone()[0], FORMAT_VERSION, root / INDEX
            )
            self._database.executescript(_SCHEMA)

    def close(self) -> None:
        """Close the database."""
        self._database.close()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep all others out of the index and the files. Every other method needs this."""
        if self._is_locked:
            yield
            return
        with self._explained():  # In this mode, the lock outlasts each transaction.
            self._database.executescript("BEGIN EXCLUSIVE; PRAGMA locking_mode = EXCLUSIVE; COMMIT")
            self._is_locked = True
            try:
                self._finish_renames()
                yield
            finally:
                self._is_locked = False
                self._database.executescript("PRAGMA locking_mode = NORMAL; PRAGMA user_version")

    def results(self, **columns: str) -> list[ScanRecord]:
        """Return all results, or those with these values."""
        return [ScanRecord(**row) for row in self._select("results", columns)]

    def result(self, **columns: str) -> ScanRecord | None:
        """Return the result with these values, if there is one."""
        return next(iter(self.results(**columns)), None)

    def inputs(self, **columns: str) -> dict[str, InputRecord]:
        """Return what each input file, or each with these values, was last seen to hold."""
        return {row["name"]: InputRecord(**row) for row in self._select("inputs", columns)}

    def replace_inputs(self, inputs: Iterable[InputRecord]) -> None:
        """Take these for all that the input folder holds."""
        with self._database:
            self._database.execute("DELETE FROM inputs")
            for source in inputs:
                self._insert("inputs", vars(source))

    def deliveries(self, **columns: str) -> list[Delivery]:
        """Return all that a PACS has stored or refused, or what has these values, the oldest first."""
        return [Delivery(**row) for row in self._select("deliveries", columns)]

    def sent_reports(self, scan_id: str) -> list[str]:
        """Return the UIDs of a scan's SRs that any PACS has stored, the oldest first."""
        return [delivery.uid for delivery in self.deliveries(scan_id=scan_id, kind="sr", refusal="")]

    def query(self, statement: str, **values: object) -> list[tuple[Any, ...]]:
        """Return the rows of a SELECT with named parameters, which spares decoding every result."""
        return [
            tuple(os.fsdecode(cell) if isinstance(cell, bytes) else cell for cell in row)
            for row in self._database.execute(statement, values)
        ]

    def setting(self, name: str) -> Any:
        """Return what was last `set` under a name, or `None`."""
        return next((row["value"] for row in self._select("settings", {"name": name})), None)

    def set(self, name: str, value: object) -> None:
        """Keep a JSON value that holds for the whole folder."""
        with self._database:
            self._insert("settings", {"name": name, "value": value})

    def commit(self, *items: ScanRecord | InputRecord | Rename | Event | Delivery) -> None:
        """Store all of these or none, and carry out the renames. A result replaces the one in its place."""
        for rename in (item for item in items if isinstance(item, Rename)):
            self._check_writable(rename)
        with self._database:
            for item in items:
                self._insert(_TABLES[type(item)], item._asdict() if isinstance(item, tuple) else vars(item))
        self._finish_renames()

    def _insert(self, table: str, values: dict[str, Any]) -> None:
        columns, slots = ", ".join(values), ", ".join("?" * len(values))
        self._database.execute(f"REPLACE INTO {table} ({columns}) VALUES ({slots})", _encoded(values))

    def _check_writable(self, rename: Rename) -> None:
        """Once it is committed, a rename that fails would stop every later run."""
        source, target = (self.root / (name or rename.target) for name in rename[:2])
        if exists(source):
            target.parent.mkdir(parents=True, exist_ok=True)
            exists(target)  # It raises if the name is too long.
            for folder in (path.parent for path in (source, target) if not os.access(path.parent, os.W_OK)):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(folder))

    def _finish_renames(self) -> None:
        renames = [Rename(**row) for row in self._select("renames", {})]
        for source, target, replaces in renames:
            path = self.root / target
            if content_of(path) != replaces:
                continue
            if source is None:
                path.unlink(missing_ok=True)
            elif exists(self.root / source):
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(self.root / source, path)
        if renames:
            with self._database:
                self._database.execute("DELETE FROM renames")

    def _select(self, table: str, columns: dict[str, str]) -> list[dict[str, Any]]:
        condition = " AND ".join(f"{name} = ?" for name in columns) or "1"
        rows = self._database.execute(
            f"SELECT * FROM {table} WHERE {condition} ORDER BY rowid", _encoded(columns)
        )
        return [{name: _decoded(name, value) for name, value in dict(row).items()} for row in rows]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"{self.root / INDEX} cannot be used ({error}). If the disk is full, free some of it, "
                "and the same command goes on. If the file is damaged, restore it from a backup."
            ) from error


def _encoded(values: dict[str, Any]) -> Sequence[object]:
    return [
        json.dumps(value, default=vars) if name in _JSON_COLUMNS else _storable(value)
        for name, value in values.items()
    ]


def _storable(value: object) -> object:
    """A file's name need not be UTF-8, as SQLite's text must be."""
    return os.fsencode(value) if isinstance(value, str) and _UNDECODED.search(value) else value


def _decoded(name: str, value: Any) -> Any:
    if name == "frames":
        return [FrameRecord(**frame) for frame in json.loads(value)]
    if name in _JSON_COLUMNS:
        return json.loads(value)
    return os.fsdecode(value) if isinstance(value, bytes) else value
