"""Opening a tracking store, with MLflow's calls to the outside switched off."""

import importlib
import logging
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from kneesearch.errors import InputError
from kneesearch.storage.files import atomic, cache_folder

PRIVATE = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
CALM = {
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
}


def quiet_mlflow() -> None:
    """Import MLflow, which takes seconds. It reads these variables as it is imported."""
    os.environ.update(CALM | dict(os.environ) | PRIVATE)
    importlib.import_module("mlflow")
    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # What it raises is reported once, without a traceback.


def sqlite_address(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix(), safe='/: ')}"


@dataclass(frozen=True)
class Store:
    """Where one sweep is logged."""

    uri: str | None
    """A tracking URI, or None for mlflow.db in the folder."""
    experiment: str
    folder: Path | None = None
    sweep: str | None = None
    """The sweep's id. None: the experiment's latest."""

    @property
    def served(self) -> bool:
        return (self.uri or "").startswith(("http", "databricks"))

    @property
    def artifacts(self) -> str | None:
        """Where a new experiment keeps its artifacts. A server decides that itself."""
        return None if self.served or not self.folder else (self.folder / "artifacts").resolve().as_uri()

    @property
    def address(self) -> str:
        return self.uri or sqlite_address(self.database)

    @property
    def database(self) -> Path:
        return ((self.folder or Path()) / "mlflow.db").resolve()

    def follow_move(self) -> None:
        """MLflow stores absolute paths of artifacts. Point them to where the folder is now."""
        if self.uri or not self.database.exists():
            return
        with closing(sqlite3.connect(self.database)) as database, database:
            if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'runs'").fetchone():
                return
            moved = "SELECT artifact_location, ? FROM experiments WHERE artifact_location LIKE 'file:%/artifacts'"
            for old, new in database.execute(moved, [self.artifacts]).fetchall():
                for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                    if old != new:
                        database.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", [old, new])

    def client(self) -> Any:
        quiet_mlflow()
        from mlflow import MlflowClient, __version__

        self.follow_move()
        if self.uri or self.database.exists():
            return MlflowClient(self.address, self.address)
        # MLflow takes seconds to migrate an empty database to its version, so that is done once on a machine.
        empty = cache_folder("mlflow") / f"empty-{__version__}.db"
        if not empty.exists():
            with atomic(empty) as scratch:
                MlflowClient(sqlite_address(scratch))
        with atomic(self.database) as scratch:
            shutil.copyfile(empty, scratch)
        return MlflowClient(self.address, self.address)

    @contextmanager
    def opened(self, unreachable: type[Exception] = InputError) -> Iterator[Any]:
        """A client, whose failures become one message."""
        try:
            yield self.client()
        except Exception as error:
            # By name, since these are imported only if they are needed.
            if type(error).__module__.startswith(("mlflow", "sqlalchemy", "sqlite3", "requests", "urllib3")):
                raise unreachable(f"MLflow at {self.address} could not be used: {error!s:.300}") from None
            raise


def search(client: Any, experiment_id: str, tag: str, value: str) -> Iterator[Any]:
    """All runs with this tag, newest first and page by page. The value is never text of the user's."""
    token = None
    while True:
        page = client.search_runs([experiment_id], f"tags.`{tag}` = '{value}'", page_token=token)
        yield from page
        if not (token := page.token):
            return
