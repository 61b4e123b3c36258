"""Real servers on loopback, for the fault benchmark and the tests: a Ray cluster, MLflow and moto."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from kneesearch.tracking.server import listening
from kneesearch.workers.local_ray import OWN_RAY

BIN = Path(sys.executable).parent
SECONDS_TO_HANG = 1500
"""After this long, a command or a wait counts as stuck. A slow and busy machine can need half of it."""
SILENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "AWS_EC2_METADATA_DISABLED": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}
# `ray start` refuses to join a cluster that keeps to loopback, so this starts a node as Ray's own test clusters do.
NODE = """
import json, signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams

options = json.loads(sys.argv[1]) | {"object_store_memory": 200_000_000, "include_dashboard": False}
any_ports = {"min_worker_port": 0, "max_worker_port": 0, "dashboard_agent_listen_port": 0}
node = Node(RayParams(**options, **any_ports, no_monitor=True), head="gcs_address" not in options)
print("runtime started")
signal.pause()
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what, seconds=SECONDS_TO_HANG):
    """It asks less often if asking is costly, so that what it waits for has the machine."""
    deadline, asked = time.monotonic() + seconds, time.thread_time()
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(min(2, max(0.05, 9 * (time.thread_time() - asked))))
        asked = time.thread_time()
    return found


def descendants(process):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(process.pid).children(recursive=True)
    return []


def kill_tree(process):
    """As a power cut would."""
    for each in (process, *descendants(process)):
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.wait()


def named(processes, title):
    found = []
    for process in processes:
        with suppress(psutil.Error):
            found += [process] * (title in " ".join(process.cmdline()))
    return found


class RayCluster:
    """A head that trains nothing, and nodes of one CPU. Each node has a home and a cache folder of its own."""

    def __init__(self, folder):
        self.folder, self.nodes = Path(folder), []
        self._sockets = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # Their paths have to be short.
        self.address = f"127.0.0.1:{(port := free_port())}"
        self._shared = (
            SILENT
            | OWN_RAY
            | {
                "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32),
                "RAY_health_check_period_ms": "500",  # A lost node is noticed after 3 s, not 15.
            }
        )
        self.head = self._start("head", gcs_server_port=port, num_cpus=0, temp_dir=self._sockets.name)

    def _environment(self, name):
        home = self.folder / name
        return os.environ | self._shared | {"HOME": str(home), "XDG_CACHE_HOME": str(home / "cache")}

    @property
    def for_driver(self):
        """The environment in which a command runs on the head, as one of Ray's jobs does."""
        return self._environment("head") | {"RAY_ADDRESS": self.address, "RAY_JOB_CONFIG_JSON_ENV_VAR": "{}"}

    def _start(self, name, **options):
        (home := self.folder / name).mkdir(parents=True)
        (home / "ray_bootstrap_config.yaml").write_text("{}")  # Without one, Ray asks metadata addresses.
        command = [sys.executable, "-c", NODE, json.dumps(options)]
        with (home / "ray.log").open("w") as log:
            environment = self._environment(name) | {"PYTHONUNBUFFERED": "1"}
            node = subprocess.Popen(command, env=environment, cwd=home, stdout=log, stderr=log)
        wait_for(lambda: node.poll() is not None or "runtime started" in (home / "ray.log").read_text(), name)
        assert node.poll() is None, (home / "ray.log").read_text()
        return node

    def add_node(self):
        name = f"node-{len(list(self.folder.glob('node-*')))}"
        self.nodes.append(self._start(name, gcs_address=self.address, num_cpus=1))
        return self.folder / name

    def kill_node(self, node):
        self.nodes.remove(node)
        kill_tree(node)

    def processes(self, title):
        return named([each for node in (self.head, *self.nodes) for each in descendants(node)], title)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for node in (*self.nodes, self.head):
            kill_tree(node)
        self._sockets.cleanup()


class MlflowServer:
    def __init__(self, folder):
        self.folder, self.port = Path(folder), free_port()
        self.uri = f"http://127.0.0.1:{self.port}"
        self.folder.mkdir(exist_ok=True)
        self.start()

    def start(self):
        command = [BIN / "mlflow", "server", "--backend-store-uri", "sqlite:///mlflow.db", "--workers", "1"]
        settings = SILENT | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        with (self.folder / "server.log").open("a") as log:
            self.process = subprocess.Popen(
                [*command, "--port", str(self.port)], cwd=self.folder, env=os.environ | settings, stdout=log, stderr=log
            )

    def wait(self):
        wait_for(lambda: listening(self.port), "MLflow")

    def kill(self):
        kill_tree(self.process)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()


@contextmanager
def moto_server(**settings):
    """Points this process, and those that it starts, to a moto server that has the bucket `study`."""
    import boto3

    from kneesearch.environment import environment

    port = free_port()
    command = [BIN / "moto_server", "-H", "127.0.0.1", "-p", str(port)]
    server = subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    pointed = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "AWS_DEFAULT_REGION": "us-east-1"}
    try:
        with environment(SILENT | pointed | {"AWS_ACCESS_KEY_ID": "moto", "AWS_SECRET_ACCESS_KEY": "moto"}):
            wait_for(lambda: listening(port), "moto")
            boto3.Session().client("s3").create_bucket(Bucket="study")
            yield
    finally:
        kill_tree(server)
