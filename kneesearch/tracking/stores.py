"""Opening a tracking store, with MLflow's calls to the outside switched off."""

import importlib
import logging
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from kneesearch.environment import environment
from kneesearch.errors import InputError
from kneesearch.storage.files import atomic, cache_folder, copy_file
from kneesearch.storage.locks import lock_on, sqlite_address
from kneesearch.tracking.logins import with_login, without_login

PRIVATE = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
CALM = {
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
}


def quiet_mlflow() -> AbstractContextManager[None]:
    """Import and use MLflow only in this block."""
    return environment(CALM | dict(os.environ) | PRIVATE)


def check_uri(uri: str) -> None:
    if not urlsplit(uri).scheme.startswith(("http", "databricks", "sqlite", "postgresql", "mysql", "mssql")) and (
        uri != "databricks"
    ):
        raise InputError(
            f"tracking.uri: MLflow cannot log to {without_login(uri)}. Give a server, as in http://127.0.0.1:5000, "
            "or a database, as in sqlite:///runs.db. Leave it out to log into the sweep folder."
        )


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
        """It holds no login, so it may be shown."""
        return without_login(self.uri) if self.uri else sqlite_address(self.database)

    @property
    def database(self) -> Path:
        return ((self.folder or Path()) / "mlflow.db").resolve()

    def describe(self, error: Exception) -> str:
        """The error's text, in which MLflow may have quoted the login."""
        return f"{str(error).replace(with_login(self.uri or self.address), self.address):.300}"

    def client(self) -> Any:
        """Call this under `quiet_mlflow`."""
        mlflow = importlib.import_module("mlflow")  # It takes seconds.
        for name in ("mlflow", "alembic"):
            logging.getLogger(name).setLevel(logging.CRITICAL)  # What it raises is reported once, without a traceback.
        if not (self.uri or self.database.exists()):
            # MLflow takes seconds to migrate an empty database to its version, so that is done once on a machine.
            empty = cache_folder("mlflow") / f"empty-{mlflow.__version__}.db"
            with lock_on(empty.with_suffix(".lock")):  # `ui` may be here at the same moment as the driver.
                if not empty.exists():
                    with atomic(empty) as scratch:
                        mlflow.MlflowClient(sqlite_address(scratch))
                if not self.database.exists():
                    copy_file(empty, self.database)
        uri = with_login(self.uri) if self.uri else self.address
        return mlflow.MlflowClient(uri, uri)

    @contextmanager
    def opened(self, unreachable: type[Exception] = InputError) -> Iterator[Any]:
        """A client, whose failures become one message."""
        with quiet_mlflow():
            from mlflow.exceptions import MlflowException
            from requests import RequestException
            from sqlalchemy.exc import SQLAlchemyError

            try:
                yield self.client()
            except (MlflowException, RequestException, SQLAlchemyError) as error:
                raise unreachable(f"MLflow at {self.address} could not be used: {self.describe(error)}") from None


def search(client: Any, experiments: list[str], tag: str | None = None, value: str = "") -> Iterator[Any]:
    """All runs, or those with this tag, newest first and page by page. The value is never text of the user's."""
    token = None
    while True:
        page = client.search_runs(experiments, f"tags.`{tag}` = '{value}'" if tag else "", page_token=token)
        yield from page
        if not (token := page.token):
            return
