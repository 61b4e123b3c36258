"""Sweeps on a Ray cluster of several nodes, each with its own cache, and on S3 (moto)."""

import json
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import faults
import pandas as pd
import pytest
from helpers import QUIET, TINY, call_cli, changed, mlflow_runs, write_spec
from testbed import SECONDS_TO_HANG, MlflowServer, RayCluster, wait_for

from kneesearch import SweepResult
from kneesearch.records.status import read_status
from kneesearch.storage.s3 import Bucket
from kneesearch.trained.catalogue import Finished
from kneesearch.trained.retraining import retrain

UNTUNED = changed(TINY, tune=None, ablation={"components": []}, resources={})
IMPATIENT = [
    sys.executable,
    "-c",
    "from kneesearch import cli, sweeps, workers; import kneesearch.sweeps.tuner, kneesearch.workers.waiting; "
    "workers.waiting.SECONDS_OF_PATIENCE = sweeps.tuner.RESTARTS = 1; cli.main()",
]


@pytest.fixture(scope="module")
def cluster(aws, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[1] / "sweeps"), prepend=":")
        with RayCluster(tmp_path_factory.mktemp("cluster")) as started:
            started.add_node()
            yield started


def test_a_sweep_on_s3_survives_a_kill_of_each_kind(cluster, swept, tmp_path):
    spec, undisturbed, _ = swept
    with MlflowServer(tmp_path) as mlflow:
        sweep = faults.Sweep(spec, "s3://study/faults", cluster, mlflow)
        assert sorted(sweep.disturb(24, random.Random(0))) == sorted(faults.KINDS)
        predictions, runs = sweep.finish()
    assert predictions == (undisturbed / "predictions.csv").read_text()
    assert runs == Counter((run.info.run_name, run.info.status) for run in mlflow_runs(undisturbed))
    stored = Counter(Path(name).name for name, _ in Bucket(sweep.out).objects() if name.endswith(".safetensors"))
    assert stored == {"weights.safetensors": 9}
    assert "finished.\nTrials: 27 of 27\nRuns: 9 of 9" in call_cli("status", sweep.out).stdout


def test_two_workers_on_two_nodes_train_as_one_does_survive_a_death_and_fail_alone(cluster, tmp_path, monkeypatch):
    """Without batch normalisation and dropout, dividing a batch changes nothing but rounding."""
    variants = {"full": {}, "killed": {"model.once": str(tmp_path / "died")}, "bad": {"model.fault": "memory"}}
    spec = changed(UNTUNED, model={"family": "plugged_in:Model"}, ablation={"variants": variants}, seeds=[1])
    spec["data"]["path"], spec["train"]["batch_size"] = "phantoms:88", 11
    arguments = ["sweep", write_spec(tmp_path / "spec.yaml", spec | {"resources": {"workers": 2}})]
    arguments += ["--out", out := tmp_path / "out"]
    cluster.kill_node(cluster.nodes[0])  # The sweep starts before this node's replacement has joined.
    cluster.add_node()
    with (log := tmp_path / "log").open("w") as printed:
        driver = subprocess.Popen([*IMPATIENT, *arguments], env=cluster.for_driver, stderr=printed)
    wait_for(lambda: "too few nodes" in log.read_text() or driver.poll() is not None, "its complaint")
    cluster.add_node()
    driver.wait(SECONDS_TO_HANG)
    assert all(words in log.read_text() for words in ("too few nodes", "1 slot of 2 workers", "failed: MemoryError"))
    assert "Failed: bad seed 1: MemoryError: out of memory" in call_cli("status", out).stdout
    runs = SweepResult(out).runs
    assert ((tmp_path / "died").exists(), len(runs), runs.test_loss.nunique()) == (True, 2, 1)
    assert not pd.read_csv(out / "predictions.csv").duplicated(["variant", "image"]).any()
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "sweeps")
    alone = retrain(Finished.at(tmp_path / "out"), "full", 1, 0, None, tmp_path / "alone", QUIET)
    assert alone.difference < 1e-4
    one, two = (
        pd.DataFrame(json.loads(path.read_text())["curve"]).drop(columns="train_seconds")
        for path in (tmp_path / "alone/record.json", next(out.glob("records/runs/*/record.json")))
    )
    pd.testing.assert_frame_equal(one, two, atol=1e-4)


def test_slots_follow_the_cluster_and_are_released_when_idle(cluster, tmp_path, monkeypatch):
    """Two runs that dawdle, on a head whose first node is late. A second node joins, on which they need not."""
    for node in list(cluster.nodes):
        cluster.kill_node(node)
    kinds = {"head": {"resources": {}}, "worker": {"resources": {"CPU": 1}, "max_workers": 2}}
    launchable = {"available_node_types": kinds, "head_node_type": "head"}
    write_spec(cluster.folder / "head/ray_bootstrap_config.yaml", launchable)
    (tmp_path / "start.bin").write_bytes(b"weights")
    model = {"family": "plugged_in:Model", "meet": True, "weights": str(tmp_path / "start.bin")}
    spec = changed(UNTUNED, model=model, train={"epochs": 20}, seeds=[1, 2], resources={"idle_seconds": 3})
    arguments = ["sweep", write_spec(tmp_path / "spec.yaml", spec), "--out", out := "s3://study/elastic"]
    with subprocess.Popen([*IMPATIENT, *arguments], env=cluster.for_driver) as driver:
        try:
            wait_for(lambda: Bucket(out).has("status.json") and "no node" in read_status(out).message, "its complaint")
            cluster.add_node()
            wait_for(lambda: list(cluster.folder.glob("node-*/trained")), "the first run")
            monkeypatch.syspath_prepend(Path(__file__).parents[1] / "sweeps")
            assert "another sweep is running" in call_cli(*arguments, status=2).stderr
            (new := cluster.add_node()).joinpath("go").touch()
            wait_for(lambda: read_status(out).runs_done == 1, "the new node's run")
            assert read_status(out).message == ""
            assert [path.read_bytes() for path in new.glob("cache/kneesearch/weights/*.bin")] == [b"weights"]
            wait_for(lambda: len(cluster.processes(faults.WORKER)) == 1, "the idle slot to end", 60)
            assert "stopped. The sweep was asked to stop." in call_cli("stop", out).stdout
        finally:
            if read_status(out).state == "running":
                driver.kill()
    assert driver.returncode == 1
    wait_for(lambda: not cluster.processes(faults.WORKER), "the last slot to end", 60)
    assert "lack 1 planned run" in " ".join(call_cli("report", out, cwd=tmp_path).stdout.split())
