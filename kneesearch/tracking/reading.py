"""Reading a sweep back from MLflow alone."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from kneesearch.errors import InputError, suggest
from kneesearch.storage.files import read_json
from kneesearch.storage.tables import read_own_csv
from kneesearch.tracking import layout
from kneesearch.tracking.artifacts import artifacts_in
from kneesearch.tracking.description import Description
from kneesearch.tracking.experiments import find_experiment
from kneesearch.tracking.logins import without_login
from kneesearch.tracking.stores import Store, search

RUN_AGAIN = (
    "Run the same sweep command again. It restores MLflow from the sweep folder, and does not repeat any finished "
    "training."
)


@dataclass
class Logged:
    run_id: str
    """Of the sweep's own MLflow run."""
    description: Description
    subgroups: pd.DataFrame
    trials: list[dict[str, Any]] = field(default_factory=list)
    runs: list[dict[str, Any]] = field(default_factory=list)
    """Each run's record, with its `variant`, its `pictures` by image, and its `test` and `val` predictions."""
    shortcuts: pd.DataFrame | None = None
    """What the audit's shortcuts predict for the test images, if it found any."""


def sweep_run(client: Any, store: Store, experiment: str) -> Any:
    """The sweep's own MLflow run, or None."""
    runs = (run for run in search(client, [experiment], layout.ROLE, "sweep") if layout.WHOLE in run.data.tags)
    return next((run for run in runs if store.sweep in (None, run.data.tags[layout.SWEEP])), None)


def find_sweep(client: Any, store: Store) -> Any:
    if (experiment := find_experiment(client, store)) is None:
        names = [each.name for each in client.search_experiments()]
        raise InputError(f"MLflow has no experiment '{store.experiment}'. {suggest(store.experiment, names)}")
    if (run := sweep_run(client, store, experiment.experiment_id)) is None:
        raise InputError(f"no sweep has been logged to the MLflow experiment '{store.experiment}' yet")
    return run


@contextmanager
def downloaded_results(client: Any, run: Any) -> Iterator[Path]:
    from mlflow.artifacts import download_artifacts

    if not artifacts_in(client, run.info.artifact_uri, layout.RESULTS):
        raise InputError(f"MLflow has lost the files of the run '{run.info.run_name}'. {RUN_AGAIN}")
    with tempfile.TemporaryDirectory() as scratch:
        address = f"{run.info.artifact_uri}/{layout.RESULTS}"
        download_artifacts(address, dst_path=scratch, tracking_uri=client.tracking_uri)
        yield Path(scratch)


def read_description(folder: Path) -> Description:
    stored = read_json(folder / layout.DESCRIPTION)
    if stored["format"] > layout.FORMAT:
        raise InputError("this sweep was logged by a newer version of kneesearch. Upgrade kneesearch to read it.")
    tracking = stored["spec"]["tracking"]
    tracking["uri"] = tracking["uri"] and without_login(tracking["uri"])  # Format 1 was logged with it.
    return Description.model_validate(stored)


def read_sweep(client: Any, store: Store) -> Logged:
    sweep = find_sweep(client, store)
    sweep_id = sweep.data.tags[layout.SWEEP]
    if not sweep_id.isalnum():
        raise InputError(f"the tag {layout.SWEEP} of the sweep's run was edited in MLflow. Put its old value back.")
    with downloaded_results(client, sweep) as folder:
        logged = Logged(sweep.info.run_id, read_description(folder), read_own_csv(folder / layout.SUBGROUPS))
        if (folder / layout.SHORTCUTS).exists():
            logged.shortcuts = read_own_csv(folder / layout.SHORTCUTS)
    for run in search(client, [sweep.info.experiment_id], layout.SWEEP, sweep_id):
        tags = run.data.tags
        role = tags[layout.ROLE] if layout.WHOLE in tags else None
        if role == "trial":
            logged.trials.append({"variant": tags[layout.VARIANT], **json.loads(tags[layout.TRIAL])})
        elif role == "run":
            with downloaded_results(client, run) as folder:
                files = {
                    "test": read_own_csv(folder / layout.PREDICTIONS),
                    "val": read_own_csv(folder / layout.VALIDATION),
                    "pictures": {path.stem: path.read_bytes() for path in (folder / layout.PICTURES).glob("*")},
                }
                logged.runs.append({"variant": tags[layout.VARIANT], **read_json(folder / layout.RECORD), **files})
    order = [variant.name for variant in logged.description.variants]
    logged.trials = [trial for trial in logged.trials if trial["variant"] in order]
    logged.runs = [run for run in logged.runs if run["variant"] in order]
    logged.trials.sort(
        key=lambda trial: (order.index(trial["variant"]), trial["fold"], trial.get("seed") or 0, trial["number"])
    )
    logged.runs.sort(key=lambda run: (order.index(run["variant"]), run["seed"], run["fold"]))
    return logged
