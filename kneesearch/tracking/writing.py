"""Writing to MLflow, from one thread of the driver, so that training never waits for it."""

import math
import threading
import time
from contextlib import ExitStack
from typing import Self

from kneesearch.errors import SweepError
from kneesearch.progress import Progress
from kneesearch.tracking.entries import Entry
from kneesearch.tracking.run_writer import RunWriter
from kneesearch.tracking.stores import Store, quiet_mlflow

SECONDS_BETWEEN_WRITES = 1
SECONDS_BETWEEN_TRIES = 20
SECONDS_FOR_A_RESTART = 60


class Tracker:
    """Writes the latest state of each entry about once a second. After an outage it writes what is still waiting."""

    def __init__(self, store: Store, progress: Progress):
        self.store, self.progress = store, progress
        self._lock, self._ending = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._keep_writing, daemon=True)
        self._waiting: dict[str, Entry] = {}
        self._rejected: dict[str, tuple[Entry, str]] = {}
        self._wanted: set[str] = set()
        self._retire = False
        self._writer: RunWriter | None = None
        self._has_answered = False
        self._outage = ""
        self._failed_at = -math.inf
        self._held = ExitStack()

    def __enter__(self) -> Self:
        self._held.enter_context(quiet_mlflow())
        self._thread.start()
        return self

    def __exit__(self, kind: object, *error: object) -> None:
        """Write what is left. A server that has answered before is given time to come back."""
        with self._held:
            self._ending.set()
            self._thread.join()
            deadline = time.monotonic() + (SECONDS_FOR_A_RESTART if kind is None and self.store.served else 0)
            self._waiting = {key: entry for key, (entry, _) in self._rejected.items()} | self._waiting
            self._writer = None  # Asking anew shows what was made twice or deleted meanwhile.
            self._flush()
            while self._outage and self._has_answered and time.monotonic() < deadline:
                time.sleep(1)
                self._flush()
        problems = [self._outage] if self._outage else [f"{e.name}: {why}" for e, why in self._rejected.values()]
        if problems and kind is None:
            raise SweepError(
                f"the training is saved, but kneesearch could not write to MLflow: {problems[0]}. When MLflow works "
                "again, run the same command. It logs what is missing and writes the report."
            )

    def log(self, entry: Entry) -> None:
        with self._lock:
            self._waiting[entry.key] = entry
            self._wanted.add(entry.key)

    def log_only(self, entries: list[Entry]) -> None:
        """Log these, and retire every other run of this sweep, such as those of an earlier spec."""
        with self._lock:
            self._waiting, self._retire = {entry.key: entry for entry in entries}, True
            self._wanted, self._rejected = set(self._waiting), {}

    def _keep_writing(self) -> None:
        while not self._ending.wait(SECONDS_BETWEEN_WRITES):
            if time.monotonic() - self._failed_at > SECONDS_BETWEEN_TRIES:
                self._flush()

    def _flush(self) -> None:
        try:
            writer = self._writer = self._writer or RunWriter(self.store)
            self._has_answered = True
            with self._lock:
                entries, retire, self._retire = list(self._waiting.values()), self._retire, False
                unwanted = set(writer.logged) - self._wanted if retire else set()
            for key in unwanted:
                writer.retire(key)
            for entry in entries:
                self._write(writer, entry)
            self._outage = ""
        except Exception as error:  # Servers, databases and artifact stores each have their own kinds.
            if not self._outage:
                self.progress.say(
                    "kneesearch cannot write to MLflow at the moment. Training continues, and the results will be "
                    f"logged later. ({self.store.describe(error)})"
                )
            self._outage, self._failed_at = self.store.describe(error), time.monotonic()
            self._writer, self._retire = None, True

    def _write(self, writer: RunWriter, entry: Entry) -> None:
        """An entry that MLflow rejects is set aside until the end, so that it holds up no other."""
        try:
            writer.write(entry)
            self._rejected.pop(entry.key, None)
        except Exception as error:
            if not writer.answers():
                raise
            self._rejected[entry.key] = entry, self.store.describe(error)
        with self._lock:
            if self._waiting.get(entry.key) is entry:
                del self._waiting[entry.key]
