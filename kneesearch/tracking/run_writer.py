"""Bringing MLflow's runs in line with a sweep's entries."""

import time
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from kneesearch.storage.files import digest
from kneesearch.tracking import layout
from kneesearch.tracking.artifacts import artifacts_in
from kneesearch.tracking.entries import Entry
from kneesearch.tracking.experiments import PARENT, experiment_id
from kneesearch.tracking.stores import Store, search

ACTIVE = ("RUNNING", "SCHEDULED")


@dataclass
class LoggedRun:
    id: str
    started: int
    artifact_uri: str
    whole: str | None = None
    """Its `layout.WHOLE`."""
    epochs: int | None = 0
    """Of its curve. None: MLflow has to be asked."""


class RunWriter:
    """Keeps exactly one MLflow run for each entry's key, and skips what MLflow has already."""

    def __init__(self, store: Store):
        self.store, self.client = store, store.client()
        self.experiment = experiment_id(self.client, store)
        self.logged: dict[str, LoggedRun] = {}
        for run in list(search(self.client, [self.experiment], layout.SWEEP, str(store.sweep))):
            tags = run.data.tags
            if tags.get(layout.KEY) in self.logged:  # A request that was sent twice has made it twice.
                self.client.delete_run(run.info.run_id)
            elif layout.KEY in tags:
                self.logged[tags[layout.KEY]] = LoggedRun(
                    run.info.run_id, run.info.start_time, run.info.artifact_uri, tags.get(layout.WHOLE), None
                )

    def answers(self) -> bool:
        """Whether MLflow is up, so that an error was a rejection of one entry."""
        try:
            return self.client.get_experiment(self.experiment).lifecycle_stage == "active"
        except Exception:  # Servers and databases each have their own kinds.
            return False

    def retire(self, key: str) -> None:
        """Move a run to the deleted ones. A sweep's run that holds registered models stays, outside the sweep."""
        run_id = self.logged.pop(key).id
        if self.client.get_run(run_id).data.tags[layout.ROLE] == "sweep" and self.client.list_artifacts(
            run_id, "models"
        ):
            self.client.set_tag(run_id, layout.ROLE, "earlier sweep")
            self.client.delete_tag(run_id, layout.SWEEP)
        else:
            self.client.delete_run(run_id)

    def write(self, entry: Entry) -> None:
        from mlflow.entities import Metric, Param, RunTag

        parent = self.logged.get(entry.parent or "")
        tags = {layout.ROLE: entry.role, layout.SWEEP: str(self.store.sweep), layout.KEY: entry.key, **entry.tags}
        tags |= {layout.EXPERIMENT: self.store.experiment, "mlflow.runName": entry.name}
        tags |= {PARENT: parent.id} if parent else {}
        whole = digest(tags, entry.params, entry.metrics, entry.status)
        run = self.logged.get(entry.key)
        if run and run.whole == whole:
            self._upload(run, entry, only_lost=True)
            return
        if run and (run.epochs is None or entry.role == "variant") and self._conflicts(run, entry):
            self.retire(entry.key)
            run = None
        now = int(1000 * time.time())
        if run is None:
            started = int(1000 * (entry.ended - (entry.seconds or 0))) if entry.ended else now
            made = self.client.create_run(self.experiment, started, tags).info
            run = LoggedRun(made.run_id, started, made.artifact_uri)
            self.logged[entry.key], tags = run, {}
        known = len(self.client.get_metric_history(run.id, "train_loss")) if run.epochs is None else run.epochs
        steps = [(0, entry.metrics), *enumerate(entry.curve[known:], known + 1)]
        self.client.log_batch(
            run.id,
            [Metric(name, value, now, step) for step, values in steps for name, value in values.items()],
            [Param(*each) for each in entry.params.items()],
            [RunTag(*each) for each in tags.items()],
        )
        run.epochs = max(known, len(entry.curve))
        self._upload(run, entry, only_lost=entry.role != "sweep" and run.whole is not None)
        if entry.status in ACTIVE:
            self.client.update_run(run.id, entry.status)
        else:
            ended = now if entry.seconds is None else run.started + int(1000 * entry.seconds)
            self.client.set_terminated(run.id, entry.status, ended)
        if entry.has_record:
            self.client.set_tag(run.id, layout.WHOLE, whole)
            run.whole = whole

    def _conflicts(self, run: LoggedRun, entry: Entry) -> bool:
        """MLflow changes no parameter and removes no metric, so either calls for a new run."""
        data: Any = self.client.get_run(run.id).data
        changed = any(entry.params.get(name, value) != value for name, value in data.params.items())
        return changed or (entry.role == "variant" and not set(data.metrics) <= set(entry.metrics))

    def _upload(self, run: LoggedRun, entry: Entry, only_lost: bool) -> None:
        """Each file has the name of its artifact."""
        folders = {name: str(PurePosixPath(name).parent) for name in entry.files}
        asked = set(folders.values()) if only_lost else set()
        there = {name for folder in asked for name in artifacts_in(self.client, run.artifact_uri, folder)}
        for name, source in entry.files.items():
            if name not in there and (path := Path(self.store.folder or "", source)).exists():
                self.client.log_artifact(run.id, str(path), None if folders[name] == "." else folders[name])
