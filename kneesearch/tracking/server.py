"""MLflow's UI on loopback, and links to its prepared views."""

import json
import os
import posixpath
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlencode

import psutil

from kneesearch.errors import InputError, SweepError
from kneesearch.records.state import State
from kneesearch.tracking import layout
from kneesearch.tracking.experiments import experiment_id
from kneesearch.tracking.logins import with_login
from kneesearch.tracking.reading import downloaded_results, read_description, sweep_run
from kneesearch.tracking.stores import PRIVATE, Store, search
from kneesearch.tracking.views import Placeholders, prepared_views

HOST = "127.0.0.1"


def view_links(store: Store, server: str, state: State | None = None) -> dict[str, str]:
    """Save the prepared views to the experiment, whose Views menu then lists them, and link to them.

    A sweep that is still reading its data has no run yet. The views then take their columns from its `state`.
    """
    links = {}
    with store.opened() as client:
        experiment = experiment_id(client, store)
        sweep = sweep_run(client, store, experiment)
        placeholders = Placeholders.of_state(state or State())
        if sweep:
            with downloaded_results(client, sweep) as folder:
                placeholders = Placeholders.of_sweep(read_description(folder))
        runs = list(search(client, [experiment], layout.SWEEP, str(store.sweep)))[::-1]
        is_finished = sweep and sweep.info.status == "FINISHED"
        for title, view in prepared_views().items():
            shown = [run for run in runs if run.data.tags[layout.ROLE] in view.roles] if is_finished else None
            if shown == [] or (view.roles == ["trial"] and not (placeholders.tuned or shown)):
                continue
            key, saved = f"{'-'.join(view.roles)}-{store.sweep}", view.state(str(store.sweep), placeholders, shown)
            save_view(client, experiment, key, title, saved)
            mode = {"compareRunsMode": "CHART"} if view.charts else {}
            links[title] = link(server, f"experiments/{experiment}/runs", viewStateShareKey=key, **mode)
        has_report = sweep and offer_report(client, store, sweep.info.run_id)
    if variants := [run.info.run_id for run in runs if run.data.tags[layout.ROLE] == "variant"]:
        compared = {"runs": json.dumps(variants).replace(" ", ""), "experiments": json.dumps([experiment])}
        links["Compare the variants"] = link(server, "compare-runs", **compared)
    if has_report:
        links["Report"] = link(server, f"experiments/{experiment}/runs/{sweep.info.run_id}/artifacts/{layout.REPORT}")
    return links


def offer_report(client: Any, store: Store, run_id: str) -> bool:
    """Whether MLflow has the report's page. An MLflow that was restored from the records gets the folder's page."""
    folder = posixpath.dirname(layout.REPORT)
    if layout.REPORT in {artifact.path for artifact in client.list_artifacts(run_id, folder)}:
        return True
    if not (store.folder and (store.folder / layout.REPORT).exists()):
        return False
    client.log_artifact(run_id, str(store.folder / layout.REPORT), folder)
    return True


def save_view(client: Any, experiment: str, key: str, title: str, state: dict[str, Any]) -> None:
    saved = {"name": title, "createdAt": int(1000 * time.time()), "state": json.dumps(state)}
    client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{key}", json.dumps(saved))


def link(server: str, page: str, **query: str) -> str:
    return f"{server}/#/{page}?{urlencode(query | {'workflowType': 'machine_learning'})}"


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def serve(store: Store, port: int, artifacts: str | None = None) -> Iterator[subprocess.Popen]:
    """Serve a folder's database, with the artifacts beside it or elsewhere, until the block ends."""
    if listening(port):
        raise InputError(f"--port {port} is already used by another program. Choose another port number.")
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST]
    command += ["--port", str(port), "--workers", "1", "--artifacts-destination", str(artifacts or store.artifacts)]
    settings = PRIVATE | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}
    settings["MLFLOW_BACKEND_STORE_URI"] = with_login(store.address)  # Other users can read a command line.
    with tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log)
        started = []  # Its children, which outlive it if it is killed.
        try:
            while not listening(port):
                if server.poll() is not None:
                    log.seek(0)
                    raise SweepError(f"the MLflow server did not start: {log.read()[-500:]}")
                started = psutil.Process(server.pid).children(recursive=True)
                time.sleep(0.2)
            yield server
        finally:
            if server.poll() is None:
                started = psutil.Process(server.pid).children(recursive=True)
            for process in (*started, server):
                with suppress(psutil.NoSuchProcess):
                    process.terminate()
            server.wait()
            psutil.wait_procs(started, timeout=10)
