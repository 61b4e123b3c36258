"""A cluster's MLflow server, on loopback. With its home on S3, the artifacts and a copy of the database are there."""

import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from kneesearch.errors import InputError, StorageError
from kneesearch.progress import Progress
from kneesearch.storage.files import cache_folder, digest
from kneesearch.storage.locks import lock_on
from kneesearch.storage.s3 import Bucket, is_s3
from kneesearch.tracking.server import listening, serve
from kneesearch.tracking.stores import Store

FOLDER = "kneesearch-mlflow"
DATABASE = "mlflow.db"
DASHBOARD_PORT = 8265
SECONDS_BETWEEN_BACKUPS = 5
SECONDS_WITHOUT_RAY = 300
"""How long the server waits for a Ray that it has never seen."""


class Backup:
    def __init__(self, database: Path, bucket: Bucket | None, progress: Progress):
        self.database, self.bucket, self.progress = database, bucket, progress
        self._saved, self._due = 0, 0.0

    def save(self, at_once: bool = False) -> None:
        """Store a consistent copy if the database has changed. A large one is copied less often."""
        started = time.monotonic()
        changed = self.database.stat().st_mtime_ns if self.database.exists() else 0
        if not self.bucket or changed == self._saved or (started < self._due and not at_once):
            return
        try:
            with tempfile.TemporaryDirectory() as scratch:
                copy = Path(scratch) / DATABASE
                with closing(sqlite3.connect(self.database)) as source, closing(sqlite3.connect(copy)) as target:
                    source.backup(target)
                self.bucket.store(DATABASE, copy)
            self._saved = changed
        except (StorageError, sqlite3.Error) as error:
            self.progress.say(f"The database could not be backed up just now: {error}")
        self._due = time.monotonic() + max(SECONDS_BETWEEN_BACKUPS, 10 * (time.monotonic() - started))


class RayWatch:
    def __init__(self) -> None:
        self._until = time.monotonic() + SECONDS_WITHOUT_RAY

    def running(self) -> bool:
        if listening(DASHBOARD_PORT):
            self._until = time.monotonic() + SECONDS_BETWEEN_BACKUPS
        return time.monotonic() < self._until


def host_mlflow(home: str, port: int, head: bool, progress: Progress) -> None:
    """Serve until interrupted, and start the server again if it dies.

    On the `head` it also backs the database up, and ends with Ray. Elsewhere it serves the latest backup, and
    never writes one: a laptop must not overwrite what a running head saves.
    """
    bucket = Bucket(f"{home.rstrip('/')}/{FOLDER}") if is_s3(home) else None
    folder = cache_folder("mlflow") / digest(bucket.url, head) if bucket else Path(home).expanduser() / FOLDER
    if head or bucket:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    store = Store(None, "", folder)
    if bucket and not (head and store.database.exists()):
        bucket.fetch(DATABASE, store.database)
    if not (head or store.database.exists()):
        raise InputError(f"{home} holds no {FOLDER}/{DATABASE}. Name the cluster's bucket, as s3://BUCKET.")
    backup = Backup(store.database, bucket if head else None, progress)
    with lock_on(folder / ".lock"):  # After a second `ray up`, the first server may still be ending.
        ray = RayWatch()
        try:
            while not head or ray.running():
                with serve(store, port, f"{bucket.url}/artifacts" if bucket else None) as server:
                    progress.say(f"MLflow is at http://127.0.0.1:{port}")
                    while server.poll() is None and (not head or ray.running()):
                        backup.save()
                        time.sleep(1)
        finally:
            backup.save(at_once=True)
