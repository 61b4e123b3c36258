"""From a sweep folder to its MLflow, mended from the folder's records."""

import json
import os
import time
from dataclasses import replace

from kneesearch.errors import InputError, SweepError
from kneesearch.progress import Progress
from kneesearch.records.state import STATE, State, read_state
from kneesearch.records.status import STATUS, read_status
from kneesearch.storage.base import Storage
from kneesearch.storage.files import read_json
from kneesearch.storage.opening import open_storage
from kneesearch.tracking import layout
from kneesearch.tracking.entries import ENTRIES, FORMAT, Entry
from kneesearch.tracking.experiments import experiment_id
from kneesearch.tracking.run_writer import ACTIVE
from kneesearch.tracking.stores import Store, search
from kneesearch.tracking.writing import Tracker

SECONDS_TO_OPEN = 5
RUN_AGAIN = "Run its sweep command again: that mends MLflow from the records, and trains nothing that is finished."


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
        tops: tuple[str, ...] = ("published/", "records/runs/")
    else:
        tops = () if state.tracking_uri else ("mlflow.db", "artifacts/")
    folder = storage.local_copy(lambda name: name.startswith(tops))
    return replace(store_in(storage, state), folder=folder)


def mended_store(out: str | os.PathLike[str]) -> Store:
    """Its store, which holds again whatever was deleted or lost. That of a running sweep is its driver's business."""
    store = store_of(out)
    if open_storage(out).has(STATUS) and read_status(os.fspath(out)).state == "running":
        return store
    if store.folder and (store.folder / ENTRIES).exists():
        try:
            stored = read_json(store.folder / ENTRIES)
        except ValueError:
            raise InputError(f"{out}: its {ENTRIES} is damaged. {RUN_AGAIN}") from None
        if stored["format"] > FORMAT:
            raise InputError(f"{out} was written by a newer kneesearch. Upgrade.")
        try:
            with Tracker(store, Progress(quiet=True)) as tracker:
                tracker.log_only([Entry(**each) for each in stored["entries"]])
        except SweepError as error:
            raise InputError(f"MLflow at {store.address} could not be mended from {out}: {error}") from None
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
