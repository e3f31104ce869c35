"""Reaching the MLflow store. MLflow takes seconds to import, so all of `registry` imports it only on use."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from filelock import FileLock

from ..errors import UserError, root_cause
from ..files import RUNS_DIR, exists

if TYPE_CHECKING:
    from mlflow import MlflowClient

_SQLITE = "sqlite:///"
_SCHEMES = re.compile(r"https?://|sqlite:///|(postgresql|mysql|mssql)(\+\w+)?://|databricks")
_DEFAULTS = {
    # MLflow's own spend minutes on a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}


class StoreError(UserError):
    """MLflow could not be reached, or refused a request."""


class Store:
    """An MLflow tracking store and its registry. Nothing is opened before the first request."""

    def __init__(self, uri: str) -> None:
        if not _SCHEMES.match(uri):
            raise UserError(
                "--tracking_uri (or MLFLOW_TRACKING_URI) must be `none`, a server such as "
                "http://host:5000, or a database such as sqlite:///runs/mlflow.db."
            )
        self.database = Path(uri.removeprefix(_SQLITE)).absolute() if uri.startswith(_SQLITE) else None
        self.uri = f"{_SQLITE}{self.database}" if self.database else uri

    @classmethod
    def named(cls, uri: str | None) -> Store | None:
        """Return the store of `--tracking_uri`: by default MLflow's variable, else SQLite in `runs/`."""
        uri = uri or os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}{RUNS_DIR / 'mlflow.db'}"
        return None if uri.lower() == "none" else cls(uri)

    def __str__(self) -> str:
        return _without_passwords(self.uri)

    @property
    def is_empty(self) -> bool:
        """Whether this is a SQLite file that nothing has been written to yet."""
        return self.database is not None and not exists(self.database)

    @property
    def artifact_location(self) -> str | None:
        """Where a new experiment keeps its files: beside a SQLite file, or where the server says."""
        return self.database.with_name("mlartifacts").as_uri() if self.database else None

    @contextmanager
    def client(self) -> Iterator[MlflowClient]:
        """Lend a client, and turn whatever fails while it is in use into a `StoreError`."""
        from mlflow import MlflowClient

        for name, value in _DEFAULTS.items():
            os.environ.setdefault(name, value)
        try:
            if self.database and self.is_empty:
                _create_database(self.database)
            yield MlflowClient(self.uri, self.uri)
        except UserError:
            raise
        except Exception as error:  # HTTP, SQL and artifact stores each raise kinds of their own.
            raise StoreError(
                f"MLflow at {self} failed ({_without_passwords(root_cause(error))[:200]})."
            ) from error


def _without_passwords(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def _create_database(path: Path) -> None:
    """Build the schema under another name: MLflow cannot open one whose creation was cut short."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        FileLock(path.with_name(f".{path.name}.lock")),
        TemporaryDirectory(prefix=".", dir=path.parent) as draft,
    ):
        if not exists(path):
            store = SqlAlchemyStore(f"{_SQLITE}{draft}/new.db", str(path.with_name("mlartifacts")))
            store.engine.dispose()
            Path(draft, "new.db").replace(path)
