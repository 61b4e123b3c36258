"""Sweeps on a cluster of a head and two nodes, with their driver, workers, nodes and MLflow server killed at random.

    python benchmarks/faults.py [SWEEPS] [SEED]

Each sweep suffers one `kill -9` of each kind, in random order, at random points of its work. A driver is started
again with the same command, a node is replaced, and MLflow comes back after up to 8 s. The sweeps keep their
records on the head's disk and on S3 (moto) in turn.
"""

import json
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import psutil
from testbed import SECONDS_TO_HANG, MlflowServer, RayCluster, moto_server, wait_for

from kneesearch.environment import environment
from kneesearch.storage.opening import open_storage
from kneesearch.tracking.mending import store_of

KINDS = ["driver", "worker", "node", "mlflow"]
WORKER = "ray::RayTrainWorker"
SPEC = {
    "data": {"path": "phantoms:120", "image_size": 32},
    "model": {"family": "se_transformer", "stem_widths": [8, 16], "width": 16, "feedforward": 16, "recurrent_units": 8},
    "train": {"epochs": 9, "batch_size": 8, "weight_averaging": True},
    "ablation": {"components": ["se", "bigru"]},
    "tune": {"trials_per_variant": 4, "space": {"train.lr": {"log_uniform": [1e-4, 1e-2]}}},
    "seeds": [1, 2, 3],
}
RECORDS = 3 * 3 * 4 + 3 * 3


class Sweep:
    def __init__(self, spec, out, cluster, mlflow):
        self.out, self.cluster, self.mlflow = out, cluster, mlflow
        self.command = [sys.executable, "-m", "kneesearch", "sweep", spec, "--out", out]
        self.command += ["--set", "resources.slots=null"]
        self.command += ["--set", f"tracking={{uri: '{mlflow.uri}', experiment: '{Path(out).name}'}}"]
        with environment({"XDG_CACHE_HOME": cluster.for_driver["XDG_CACHE_HOME"]}):
            self.folder = open_storage(out).working_folder
        self.log = cluster.folder / f"{Path(out).name}.log"
        self.first_seen, self.restarting = {}, None
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.driver = subprocess.Popen(self.command, env=self.cluster.for_driver, stdout=log, stderr=log)

    def records(self):
        """The finished trials and runs. Each holds its epochs' times, so one that was done again would differ."""
        paths = [*self.folder.glob("records/studies/*/trial-*.json"), *self.folder.glob("records/runs/*/record.json")]
        return {path: path.read_bytes() for path in paths}

    def kill(self, kind, rng):
        self.first_seen = self.records() | self.first_seen
        if kind == "driver":
            self.driver.kill()
            self.driver.wait()
            self.start()
        elif kind == "worker":
            rng.choice(wait_for(lambda: self.cluster.processes(WORKER), "a worker")).kill()
        elif kind == "node":
            self.cluster.kill_node(rng.choice(self.cluster.nodes))
            self.cluster.add_node()
        else:
            self.mlflow.kill()
            self.restarting = threading.Timer(rng.uniform(1, 8), self.mlflow.start)
            self.restarting.start()

    def disturb(self, records, rng):
        """Returns the kinds of the kills that met a running sweep."""
        kills = []
        for kind, after in zip(rng.sample(KINDS, 4), sorted(rng.choices(range(records - 3), k=4)), strict=True):
            wait_for(lambda after=after: len(self.records()) >= after or self.driver.poll() is not None, "progress")
            time.sleep(rng.uniform(0, 0.5))
            if self.driver.poll() is None:
                kills.append(kind)
                self.kill(kind, rng)
        self.restarting and self.restarting.join()
        return kills

    def finish(self):
        """Its predictions, and its MLflow runs by name and status."""
        assert self.driver.wait(SECONDS_TO_HANG) == 0, self.log.read_text()
        assert self.first_seen.items() <= self.records().items(), "finished work was repeated"
        wait_for(lambda: not self.cluster.processes(WORKER), "the workers to end", 90)
        self.mlflow.wait()
        predictions = open_storage(self.out).local_copy(lambda name: name == "predictions.csv") / "predictions.csv"
        return predictions.read_text(), logged_runs(self.out)


def logged_runs(out):
    store = store_of(out)
    client = store.client()
    runs = client.search_runs([client.get_experiment_by_name(store.experiment).experiment_id])
    return Counter((run.info.run_name, run.info.status) for run in runs)


def main(sweeps=5, seed=0):
    rng, kills, before = random.Random(seed), Counter(), psutil.Process().children(recursive=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        environment({"XDG_CACHE_HOME": scratch}),
        moto_server(),
        MlflowServer(Path(scratch, "mlflow")) as mlflow,
        RayCluster(scratch) as cluster,
    ):
        cluster.add_node()
        cluster.add_node()
        (spec := Path(scratch, "spec.json")).write_text(json.dumps(SPEC))
        started = time.monotonic()
        predictions, runs = Sweep(spec, f"{scratch}/calm", cluster, mlflow).finish()
        assert set(runs.values()) == {1} and not any(status == "RUNNING" for _, status in runs)
        print(f"undisturbed: {time.monotonic() - started:.0f} s, {runs.total()} MLflow runs", flush=True)
        for number in range(sweeps):
            out, started = f"{'s3://study' if number % 2 else scratch}/sweep-{number}", time.monotonic()
            sweep = Sweep(spec, out, cluster, mlflow)
            kills.update(made := sweep.disturb(RECORDS, rng))
            assert sweep.finish() == (predictions, runs), sweep.log.read_text()
            print(
                f"{out}: killed {made}; same results after {time.monotonic() - started:.0f} s",
                flush=True,
            )
    assert psutil.Process().children(recursive=True) == before
    print(f"{kills.total()} kills ({dict(kills)}), and every sweep ended as the undisturbed one")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
