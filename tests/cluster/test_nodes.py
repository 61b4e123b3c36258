"""Sweeps on a Ray cluster of several nodes, each with its own cache, and on S3 (moto)."""

import json
import random
import subprocess
from collections import Counter
from pathlib import Path

import faults
import pandas as pd
import pytest
import safetensors.torch
import timm
from helpers import TINY, changed, command, mlflow_runs, run_cli, write_spec
from testbed import MlflowServer, RayCluster, wait_for

from kneesearch.bucket import Bucket
from kneesearch.search.status import read_status

UNTUNED = changed(TINY, tune=None, ablation={"components": []}, resources={})


@pytest.fixture(scope="module")
def cluster(aws, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[1] / "search"), prepend=":")
        with RayCluster(tmp_path_factory.mktemp("cluster")) as started:
            started.add_node()
            started.add_node()
            yield started


def test_a_sweep_on_s3_survives_a_kill_of_each_kind(cluster, swept, tmp_path):
    spec, undisturbed, _ = swept
    with MlflowServer(tmp_path) as mlflow:
        sweep = faults.Sweep(spec, "s3://study/faults", cluster, mlflow)
        assert sorted(sweep.disturb(12, random.Random(0))) == sorted(faults.KINDS)
        predictions, runs = sweep.finish()
    assert predictions == (undisturbed / "predictions.csv").read_text()
    assert runs == Counter((run.info.run_name, run.info.status) for run in mlflow_runs(undisturbed))
    stored = Counter(Path(name).name for name, _ in Bucket(sweep.out).objects() if name.endswith(".safetensors"))
    assert stored == {"weights.safetensors": 9}
    assert "finished.\nTrials: 12 of 12\nRuns: 9 of 9" in run_cli("status", sweep.out).stdout


def test_two_workers_on_two_nodes_train_and_score_one_run_as_one_worker_does(cluster, tmp_path):
    """Without batch normalisation and dropout, dividing a batch changes nothing but rounding."""
    spec = changed(UNTUNED, model={"family": "plugged_in:Model"}, seeds=[1])
    spec["data"]["path"], spec["train"]["batch_size"] = "phantoms:88", 11
    tables = []
    for workers in (1, 2):
        path = write_spec(tmp_path / "spec.yaml", spec | {"resources": {"workers": workers}})
        done = run_cli("sweep", path, "--out", tmp_path / "out", env=cluster.for_driver)
        tables.append(pd.read_csv(tmp_path / "out/predictions.csv"))
    assert "1 slot(s) of 2 workers" in done.stderr
    assert tables[1].image.is_unique
    pd.testing.assert_frame_equal(*tables, atol=1e-4)
    one, two = (
        pd.DataFrame(json.loads(path.read_text())["curve"]).drop(columns="train_seconds")
        for path in (tmp_path / "out/records/runs").glob("*/record.json")
    )
    pd.testing.assert_frame_equal(one, two, atol=1e-4)


def test_slots_follow_the_cluster_and_are_released_when_idle(cluster, tmp_path):
    """A slow run and a quick one, on a cluster that has one node at first."""
    cluster.kill_node(cluster.nodes[0])
    safetensors.torch.save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "start.safetensors")
    variants = {
        "slow": {"model": {"family": "plugged_in:Model", "meet": True}, "train.epochs": 100},
        "from a file": {"model": {"family": "timm", "name": "test_resnet", "weights": "start.safetensors"}},
    }
    spec = changed(UNTUNED, ablation={"variants": variants}, seeds=[1], resources={"idle_seconds": 3})
    spec = write_spec(tmp_path / "spec.yaml", spec)
    out = "s3://study/elastic"
    with subprocess.Popen(command("sweep", spec, "--out", out), env=cluster.for_driver, cwd=tmp_path) as driver:
        try:
            wait_for(lambda: list(cluster.folder.glob("node-*/trained")), "the slow run")
            assert "another sweep is running" in run_cli("sweep", spec, "--out", out, status=2, cwd=tmp_path).stderr
            assert read_status(out).runs_done == 0
            new = cluster.add_node()
            wait_for(lambda: read_status(out).runs_done == 1, "the new node's run")
            assert len(list(new.glob("cache/kneesearch/weights/*.safetensors"))) == 1
            wait_for(lambda: len(cluster.processes(faults.WORKER)) == 1, "the idle slot to end", 30)
            assert "stopped. The sweep was asked to stop." in run_cli("stop", out).stdout
        finally:
            if read_status(out).state == "running":
                driver.kill()
    assert driver.returncode == 1
    assert cluster.processes(faults.WORKER) == []
    assert "1 run(s) are missing: slow seed 1" in run_cli("report", out, cwd=tmp_path).stdout
