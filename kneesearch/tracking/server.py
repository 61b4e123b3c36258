"""MLflow's UI on loopback, and links to its prepared views."""

import json
import os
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
import yaml

from kneesearch.errors import InputError, SweepError
from kneesearch.records.state import State
from kneesearch.stats.names import direction
from kneesearch.storage.files import shipped
from kneesearch.tracking import layout
from kneesearch.tracking.experiments import experiment_id
from kneesearch.tracking.logins import with_login
from kneesearch.tracking.reading import sweep_run
from kneesearch.tracking.stores import PRIVATE, Store, search

HOST = "127.0.0.1"


def view_links(store: Store, server: str, state: State | None = None) -> dict[str, str]:
    """Save the prepared views to the experiment, whose Views menu then lists them, and link to them.

    A sweep that is still reading its data has no run yet. The views then take their columns from its `state`.
    """
    with store.opened() as client:
        experiment = experiment_id(client, store)
        if sweep := sweep_run(client, store, experiment):
            primary, components = sweep.data.tags[layout.METRIC], json.loads(sweep.data.tags[layout.COMPONENTS])
        else:
            primary, components = (state.metric, state.components) if state else (None, [])
        return save_views(client, experiment, str(store.sweep), primary or "macro_f1", components, server)


def save_views(
    client: Any, experiment: str, sweep_id: str, primary: str, components: list[str], server: str
) -> dict[str, str]:
    own = list(search(client, [experiment], layout.SWEEP, sweep_id))
    sweeps, variants = (
        [run.info.run_id for run in reversed(own) if run.data.tags[layout.ROLE] == role]
        for role in ("sweep", "variant")
    )

    def link(page: str, **query: str) -> str:
        return f"{server}/#/{page}?{urlencode(query | {'workflowType': 'machine_learning'})}"

    links = {}
    for title, view in yaml.safe_load((shipped("dashboards") / "mlflow_views.yaml").read_bytes()).items():
        metrics = [name.format(metric=primary) for name in view["metrics"]]
        columns = [f"metrics.`{name}`" for name in metrics]
        columns += [f"params.`{name}`" for name in (*components, *view["params"])]
        state = {
            "searchFilter": f"tags.`{layout.ROLE}` = '{view['role']}' and tags.`{layout.SWEEP}` = '{sweep_id}'",
            "selectedColumns": columns,
            # Sorted by anything but time, the table lists runs flat instead of folded under their parents.
            "orderByKey": f"metrics.`val_selected_{primary}`",
            "orderByAsc": direction(primary) < 0,
        }
        key = f"{view['role']}-{sweep_id}"
        saved = {"name": title, "createdAt": int(1000 * time.time()), "state": json.dumps(state)}
        client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{key}", json.dumps(saved))
        links[title] = link(f"experiments/{experiment}/runs", viewStateShareKey=key)
    if variants:
        compared = {"runs": json.dumps(variants).replace(" ", ""), "experiments": json.dumps([experiment])}
        links["Compare the variants"] = link("compare-runs", **compared)
    if sweeps:
        links["Report"] = link(f"experiments/{experiment}/runs/{sweeps[-1]}/artifacts/report/report.html")
    return links


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def serve(store: Store, port: int, artifacts: str | None = None) -> Iterator[subprocess.Popen]:
    """Serve a folder's database, with the artifacts beside it or elsewhere, until the block ends."""
    if listening(port):
        raise InputError(f"--port {port} is in use. Name another.")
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
