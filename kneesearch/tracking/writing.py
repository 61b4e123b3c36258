"""Writing to MLflow, from one thread of the driver, so that training never waits for it."""

import math
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, Self

from kneesearch.errors import SweepError
from kneesearch.progress import Progress
from kneesearch.storage.files import digest
from kneesearch.tracking import layout
from kneesearch.tracking.stores import Store, search

SECONDS_BETWEEN_TRIES = 20
SECONDS_FOR_A_RESTART = 60


@dataclass(frozen=True)
class Entry:
    """One MLflow run. Trials and runs are written once; sweeps and variants are brought up to date."""

    role: str
    name: str
    key: str
    parent: str | None
    tags: Mapping[str, str] = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    curve: list[dict[str, float]] = field(default_factory=list)
    files: Mapping[str, Path | Callable[[Path], None]] = field(default_factory=dict)
    """By artifact path: a file, or a function that writes one."""
    status: str = "FINISHED"


class Tracker:
    """Keeps exactly one MLflow run for each entry's key. After an outage it writes what is still waiting."""

    def __init__(self, store: Store, progress: Progress):
        self.store, self.progress = store, progress
        self._thread = ThreadPoolExecutor(1)
        self._waiting: dict[str, Entry] = {}
        self._wanted: set[str] = set()
        self._retire = False
        self._client: Any = None
        self._stale = True
        """Whether MLflow has to be asked what it holds."""
        self._experiment = ""
        self._logged: dict[str, tuple[str, str | None]] = {}
        """By key, the run's id and its `layout.WHOLE`."""
        self._error: Exception | None = None
        self._failed_at = -math.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *error: object) -> None:
        self._thread.submit(self._finish, SECONDS_FOR_A_RESTART if kind is None else 0).result()
        self._thread.shutdown()
        if self._error and kind is None:
            raise SweepError(
                f"the training is saved, but MLflow could not be written: {self._error!s:.300}. "
                "The same command catches up and writes the report."
            )

    def log(self, entry: Entry) -> None:
        def accept() -> None:
            self._waiting[entry.key] = entry
            self._wanted.add(entry.key)
            self._flush()

        self._thread.submit(accept)

    def retire_the_rest(self) -> None:
        """Delete this sweep's runs that were not logged to this tracker: those of an earlier spec."""

        def accept() -> None:
            self._retire = True
            self._flush()

        self._thread.submit(accept)

    def _finish(self, patience: float) -> None:
        """Write what is left. A server that has answered before is given time to come back."""
        deadline = time.monotonic() + patience
        self._stale = True  # A request that was sent twice may have made a run twice.
        self._flush(at_once=True)
        while self._error and self._client and self.store.served and time.monotonic() < deadline:
            time.sleep(1)
            self._flush(at_once=True)

    def _flush(self, at_once: bool = False) -> None:
        if not at_once and time.monotonic() - self._failed_at < SECONDS_BETWEEN_TRIES:
            return
        try:
            if self._stale:
                self._connect()
            for key in list(self._waiting):
                self._write(self._waiting[key])
                del self._waiting[key]
            for key in set(self._logged) - self._wanted if self._retire else ():
                self._client.delete_run(self._logged.pop(key)[0])
            self._retire, self._error = False, None
        except Exception as error:  # Servers, databases and artifact stores each have their own kinds.
            if not self._error:
                self.progress.say(f"MLflow cannot be written just now; training goes on. ({error!s:.200})")
            self._error, self._failed_at, self._stale = error, time.monotonic(), True

    def _connect(self) -> None:
        client, store = self.store.client(), self.store
        found = client.get_experiment_by_name(store.experiment)
        if found and found.lifecycle_stage == "deleted":
            client.restore_experiment(found.experiment_id)
        self._experiment = (
            found.experiment_id
            if found
            else client.create_experiment(
                store.experiment, store.artifacts, {"mlflow.experimentKind": "custom_model_development"}
            )
        )
        self._logged = {}
        for run in list(search(client, self._experiment, layout.SWEEP, str(store.sweep))):
            tags = run.data.tags
            cut_short = tags[layout.ROLE] in ("trial", "run") and layout.WHOLE not in tags
            if cut_short or tags[layout.KEY] in self._logged:
                client.delete_run(run.info.run_id)
            else:
                self._logged[tags[layout.KEY]] = run.info.run_id, tags.get(layout.WHOLE)
        self._client, self._stale = client, False

    def _write(self, entry: Entry) -> None:
        from mlflow.entities import Metric, Param, RunTag

        client = self._client
        parent = {"mlflow.parentRunId": self._logged[entry.parent][0]} if entry.parent else {}
        whole = digest(entry.tags, entry.metrics, parent)
        run_id, logged = self._logged.get(entry.key, (None, None))
        if logged == whole and entry.role != "sweep":
            return
        tags = {layout.ROLE: entry.role, layout.SWEEP: str(self.store.sweep), layout.KEY: entry.key}
        tags |= {**parent, **entry.tags, "mlflow.runName": entry.name}
        if run_id is None:
            run_id = client.create_run(self._experiment, tags=tags).info.run_id
            tags = {}
        now = int(time.time() * 1000)
        steps = [(0, entry.metrics), *enumerate(entry.curve, 1)]
        metrics = [Metric(name, value, now, step) for step, values in steps for name, value in values.items()]
        params = [Param(name, str(value)) for name, value in entry.params.items()]
        client.log_batch(run_id, metrics, params, [RunTag(*tag) for tag in tags.items()])
        if entry.files:
            self._upload(run_id, entry.files)
        if entry.status == "RUNNING":
            client.update_run(run_id, "RUNNING")
        else:
            client.set_terminated(run_id, entry.status)
        client.set_tag(run_id, layout.WHOLE, whole)
        self._logged[entry.key] = run_id, whole

    def _upload(self, run_id: str, files: Mapping[str, Path | Callable[[Path], None]]) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            for name, source in files.items():
                if isinstance(source, Path) and source.name == PurePosixPath(name).name:  # Weights are large.
                    self._client.log_artifact(run_id, str(source), str(PurePosixPath(name).parent))
                    continue
                (target := Path(scratch) / name).parent.mkdir(parents=True, exist_ok=True)
                if isinstance(source, Path):
                    shutil.copyfile(source, target)
                else:
                    source(target)
            self._client.log_artifacts(run_id, scratch)
