"""Finding a sweep's experiment, also after it was renamed or its folder was moved."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from kneesearch.tracking import layout
from kneesearch.tracking.stores import Store, search

KIND = {"mlflow.experimentKind": "custom_model_development"}
PARENT = "mlflow.parentRunId"


def find_experiment(client: Any, store: Store) -> Any:
    """MLflow's experiment, or None if there is none yet."""
    experiment = client.get_experiment_by_name(store.experiment)
    if experiment is None and store.sweep:
        everywhere = [each.experiment_id for each in client.search_experiments()]
        for run in search(client, everywhere, layout.SWEEP, store.sweep):
            if run.data.tags.get(layout.EXPERIMENT, store.experiment) == store.experiment:
                experiment = client.get_experiment(run.info.experiment_id)
                break
    if experiment is None:
        return None
    if experiment.lifecycle_stage == "deleted" and store.sweep:
        client.restore_experiment(experiment.experiment_id)
    if not store.uri and store.folder and experiment.artifact_location != store.artifacts:
        return follow_move(client, experiment, store.folder / "artifacts")
    return experiment


def experiment_id(client: Any, store: Store) -> str:
    """Of the sweep's experiment, which is made if it does not exist."""
    from mlflow.exceptions import MlflowException

    if experiment := find_experiment(client, store):
        return experiment.experiment_id
    try:
        return client.create_experiment(store.experiment, store.artifacts, KIND)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":  # `ui` and the driver may both be starting.
            raise
        return client.get_experiment_by_name(store.experiment).experiment_id


def follow_move(client: Any, old: Any, artifacts: Path) -> Any:
    """MLflow fixes the absolute path of each run's artifacts, so the runs of a moved folder go to a new experiment.

    The old experiment goes to MLflow's deleted ones.
    """
    from mlflow.entities import Param

    name = f"{old.name} (moving {len(client.search_experiments())})"
    new = client.create_experiment(name, artifacts.resolve().as_uri(), old.tags)
    runs, copies = list(search(client, [old.experiment_id])), dict[str, str]()
    for run in runs:
        copies[run.info.run_id] = client.create_run(new, run.info.start_time, run.data.tags).info.run_id
    for run in runs:
        copy = copies[run.info.run_id]
        metrics = [each for key in run.data.metrics for each in client.get_metric_history(run.info.run_id, key)]
        client.log_batch(copy, metrics, [Param(*each) for each in run.data.params.items()])
        client.set_terminated(copy, run.info.status, run.info.end_time)
        if parent := copies.get(run.data.tags.get(PARENT)):
            client.set_tag(copy, PARENT, parent)
    for before, after in copies.items():
        with suppress(FileNotFoundError):
            (artifacts / before).rename(artifacts / after)
    client.rename_experiment(old.experiment_id, f"{old.name} (before move {new})")
    client.rename_experiment(new, old.name)
    client.delete_experiment(old.experiment_id)
    return client.get_experiment(new)
