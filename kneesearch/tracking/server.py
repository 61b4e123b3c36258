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
from urllib.parse import quote, urlencode

import psutil
import yaml

from kneesearch.errors import InputError, SweepError
from kneesearch.files import shipped
from kneesearch.tracking import layout
from kneesearch.tracking.reading import find_sweep
from kneesearch.tracking.stores import PRIVATE, Store, search

HOST = "127.0.0.1"


def view_links(store: Store, server: str) -> dict[str, str]:
    client = store.client()
    sweep = find_sweep(client, store)
    tags, experiment = sweep.data.tags, sweep.info.experiment_id
    links = {}
    for title, view in yaml.safe_load((shipped("dashboards") / "mlflow_views.yaml").read_bytes()).items():
        columns = [f"metrics.`{name.format(metric=tags[layout.METRIC])}`" for name in view["metrics"]]
        columns += [f"params.`{name}`" for name in (*json.loads(tags[layout.COMPONENTS]), *view["params"])]
        query = {
            "searchFilter": f"tags.`{layout.ROLE}` = '{view['role']}' and tags.`{layout.SWEEP}` = '{tags[layout.SWEEP]}'",
            "selectedColumns": ",".join(columns),
        }
        links[title] = f"{server}/#/experiments/{experiment}/runs?{urlencode(query, quote_via=quote)}"
    own = [
        run
        for run in search(client, experiment, layout.ROLE, "variant")
        if run.data.tags[layout.SWEEP] == tags[layout.SWEEP]
    ]
    query = {
        "runs": json.dumps([run.info.run_id for run in reversed(own)]),
        "experiments": json.dumps([experiment]),
    }
    links["Compare the variants"] = f"{server}/#/compare-runs?{urlencode(query, quote_via=quote)}"
    links["Report"] = (
        f"{server}/#/experiments/{experiment}/runs/{sweep.info.run_id}/artifacts/report/report.html"
    )
    return links


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def serve(store: Store, port: int) -> Iterator[subprocess.Popen]:
    """Serve a sweep folder's database until the block ends."""
    if listening(port):
        raise InputError(f"--port {port} is in use. Name another.")
    store.follow_move()
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", store.address, "--host", HOST]
    command += ["--port", str(port), "--workers", "1", "--artifacts-destination", str(store.artifacts)]
    settings = PRIVATE | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log)
        try:
            while not listening(port):
                if server.poll() is not None:
                    log.seek(0)
                    raise SweepError(f"the MLflow server did not start: {log.read()[-500:]}")
                time.sleep(0.2)
            yield server
        finally:
            if server.poll() is None:
                for process in (*psutil.Process(server.pid).children(recursive=True), server):
                    with suppress(psutil.NoSuchProcess):
                        process.terminate()
            server.wait()
