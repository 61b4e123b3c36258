"""From a sweep folder to its MLflow, mended from the folder's records."""

import json
import os
import time
from dataclasses import replace

from kneesearch.errors import InputError, SweepError
from kneesearch.progress import Progress
from kneesearch.records.heartbeat import driver_id
from kneesearch.records.state import STATE, State, read_state
from kneesearch.records.status import STATUS, Status, read_status
from kneesearch.storage.base import Storage
from kneesearch.storage.files import read_json
from kneesearch.storage.opening import open_storage
from kneesearch.storage.s3 import is_s3
from kneesearch.tracking import layout
from kneesearch.tracking.entries import ENTRIES, FORMAT, Entry
from kneesearch.tracking.experiments import experiment_id
from kneesearch.tracking.reading import RUN_AGAIN
from kneesearch.tracking.run_writer import ACTIVE
from kneesearch.tracking.stores import Store, search
from kneesearch.tracking.writing import Tracker

SECONDS_TO_OPEN = 5


def store_in(storage: Storage, state: State) -> Store:
    sweep = state.id_on_server(storage.identity) if state.tracking_uri else state.id
    return Store(state.tracking_uri, str(state.experiment), storage.working_folder, sweep)


def wait_for_state(out: str) -> State:
    """A sweep that was started a moment ago is given time to make its folder."""
    storage, deadline = open_storage(out), time.monotonic() + SECONDS_TO_OPEN
    while time.monotonic() < deadline:
        if storage.has(STATE) and read_state(storage.local_copy(lambda name: name == STATE), out).experiment:
            break
        time.sleep(0.2)
    return read_state(storage.local_copy(lambda name: name == STATE), out)


def store_of(out: str | os.PathLike[str]) -> Store:
    """Where this sweep is logged. Of a sweep on S3, the files that MLflow needs are fetched."""
    storage = open_storage(out)
    state = read_state(storage.local_copy(lambda name: name == STATE), out)
    if state.experiment is None:
        raise InputError(f"{out} has not been logged to MLflow. {RUN_AGAIN}")
    if storage.has(ENTRIES):  # MLflow's database is then rebuilt here, without the weights.
        tops: tuple[str, ...] = ("published/", "records/runs/", layout.REPORT)
    else:
        tops = () if state.tracking_uri else ("mlflow.db", "artifacts/")
    folder = storage.local_copy(lambda name: name.startswith(tops))
    return replace(store_in(storage, state), folder=folder)


def live_store(store: Store, storage: Storage, status: Status) -> Store:
    """A running sweep copies its own MLflow database to S3 only at the end. Until then, the driver's is the one."""
    if store.uri or not is_s3(storage.url):
        return store
    if status.driver != driver_id(storage):
        raise InputError(
            f"{storage.url} is running on another machine, and its MLflow database is copied to S3 only when it "
            "stops. Run this command on that machine, or follow the sweep with `kneesearch status`. To watch a sweep "
            "from any machine, set tracking.uri to an MLflow server."
        )
    return replace(store, folder=storage.working_folder)


def mended_store(out: str | os.PathLike[str]) -> Store:
    """Its store, which holds again whatever was deleted or lost. That of a running sweep is its driver's business."""
    store = store_of(out)
    if open_storage(out).has(STATUS) and (status := read_status(os.fspath(out))).state == "running":
        return live_store(store, open_storage(out), status)
    if store.folder and (store.folder / ENTRIES).exists():
        try:
            stored = read_json(store.folder / ENTRIES)
        except ValueError:
            raise InputError(f"{out}: the file {ENTRIES} is damaged. {RUN_AGAIN}") from None
        if stored["format"] > FORMAT:
            raise InputError(f"{out} was written by a newer version of kneesearch. Upgrade kneesearch to read it.")
        try:
            with Tracker(store, Progress(quiet=True)) as tracker:
                tracker.log_only([Entry(**each) for each in stored["entries"]])
        except SweepError as error:
            raise InputError(f"MLflow at {store.address} could not be restored from {out}: {error}") from None
        return store
    with store.opened() as client:
        runs = list(search(client, [experiment_id(client, store)], layout.SWEEP, str(store.sweep)))
        for run in runs:
            if run.info.status in ACTIVE:  # Their driver has died.
                client.set_terminated(run.info.run_id, "KILLED")
    check_complete(out, sum(run.data.tags[layout.ROLE] == "run" and layout.WHOLE in run.data.tags for run in runs))
    return store


def check_complete(out: str | os.PathLike[str], logged: int) -> None:
    """A folder of format 1 keeps no entries, but its catalogue shows whether MLflow lacks a run."""
    catalogue = open_storage(out).read("runs.json")
    if catalogue and logged < (finished := len(json.loads(catalogue.content)["cells"])):
        raise InputError(f"{out} has {finished} finished runs, but its MLflow holds only {logged}. {RUN_AGAIN}")
