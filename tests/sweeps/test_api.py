"""Sweeps through `kneesearch.sweep`, all in one process, on a Ray that is already running."""

import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import call_cli, changed, mlflow_runs, sweep_in_process, without_figures

import kneesearch
from kneesearch.machine import cores
from kneesearch.planning.nodes import ray_is_running
from kneesearch.records.status import read_status
from kneesearch.spec.schema import Resources
from kneesearch.workers.local_ray import ray_session

PLUGGED_IN = {
    "data": {"path": "phantoms:90", "image_size": 32},
    "model": {"family": "plugged_in:Model"},
    "train": {"epochs": 3, "batch_size": 16},
    "ablation": {"components": []},
    "seeds": [1],
    "resources": {"slots": 1, "gpus": 0},
}


@pytest.fixture(scope="module", autouse=True)
def users_ray():
    with pytest.MonkeyPatch.context() as patch, ray_session(Resources(slots=2, gpus=0)):
        patch.syspath_prepend(Path(__file__).parent)
        yield
        assert ray_is_running()


def sweep(spec, out):
    with without_figures():
        return kneesearch.sweep(spec, out=out, quiet=True)


def test_failed_and_diverged_trials_fail_alone_and_are_recorded_as_such(tmp_path):
    space = {"model.fault": {"choice": ["", "memory", "nan"]}}
    spec = changed(
        PLUGGED_IN,
        model={"family": "plugged_in:Model", "fault": ""},
        tune={"trials_per_variant": 8, "space": space},
    )
    result = sweep(spec, tmp_path)
    states = result.trials.groupby("params.model.fault").state.agg(set).to_dict()
    assert (states["memory"], states["nan"]) == ({"failed"}, {"diverged"})
    assert "out of memory" in result.report.read_text()
    assert re.search(r"Failed: \w+ seed 1 trial \d: MemoryError", call_cli("status", tmp_path).stdout)
    assert result.results["variants"][0]["chosen"] == [{"model.fault": ""}]
    assert len(result.trials) == 3


def test_a_failing_run_is_reported_and_the_others_stand(tmp_path):
    spec = changed(PLUGGED_IN, ablation={"variants": {"good": {"hidden": False}, "bad": {"model.fault": "memory"}}})
    with pytest.raises(kneesearch.SweepError, match="1 run failed: MemoryError"):
        sweep_in_process(spec, tmp_path)
    results = kneesearch.SweepResult(tmp_path).results
    assert [(run["variant"], run["error"]) for run in results["missing"]] == [("bad", "MemoryError: out of memory")]
    assert results["contrasts"][0]["verdict"] == "descriptive"


@pytest.mark.parametrize(
    "more",
    [
        {"seeds": list(range(50))},
        {"tune": {"trials_per_variant": 500, "space": {"train.lr": {"uniform": [0.1, 0.2]}}}},
    ],
)
def test_a_sweep_in_which_everything_fails_stops_early(tmp_path, more):
    with pytest.raises(kneesearch.SweepError, match=r"every .* failed.*out of memory"):
        sweep_in_process(changed(PLUGGED_IN, model={"family": "plugged_in:Model", "fault": "memory"}, **more), tmp_path)
    assert [run.info.status for run in mlflow_runs(tmp_path, "sweep")] == ["FAILED"]


def test_a_run_whose_worker_dies_with_its_trainer_resumes_on_their_cores_with_the_same_result(tmp_path):
    variants = {"calm": {}, "killed": {"model.once": str(tmp_path / "died"), "model.fault": "ray::TrainController"}}
    before = dict(os.environ)
    spec = changed(PLUGGED_IN, ablation={"variants": variants}, resources={"cpus": max(2, cores()), "gpus": 0})
    result = sweep(spec, tmp_path / "out")
    assert dict(os.environ) == before
    assert (tmp_path / "died").exists()
    assert (len(result.runs), result.runs.test_loss.nunique()) == (2, 1)


def test_max_hours_stops_a_sweep_in_tuning_ready_to_resume(tmp_path, monkeypatch):
    """The clock jumps an hour once a trial has ended."""
    spec = changed(PLUGGED_IN, tune={"trials_per_variant": 10_000, "space": {"train.lr": {"uniform": [0.001, 0.01]}}})
    clock = SimpleNamespace(monotonic=lambda: 3601 * any(tmp_path.glob("records/studies/*/trial-*.json")))
    with monkeypatch.context() as patch, pytest.raises(kneesearch.SweepStoppedError, match="max_hours"):
        patch.setattr("kneesearch.records.heartbeat.time", clock)
        kneesearch.sweep(spec, out=tmp_path, overrides={"max_hours": 1}, quiet=True)
    assert "RUNNING" not in {run.info.status for run in mlflow_runs(tmp_path)}
    assert read_status(str(tmp_path)).state == "stopped"
    assert [run.info.status for run in mlflow_runs(tmp_path, "sweep")] == ["KILLED"]
    kept = {path: path.read_bytes() for path in tmp_path.glob("records/studies/*/trial-*.json")}
    spec["tune"]["trials_per_variant"] = max([int(path.stem[6:]) for path in kept], default=0) + 2
    assert set(sweep_in_process(spec, tmp_path).trials.state) <= {"complete", "pruned"}
    assert all(path.read_bytes() == content for path, content in kept.items())


def test_a_full_disk_stops_the_sweep_and_damages_nothing(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=30m", "none", disk], capture_output=True).returncode:
        pytest.skip("a small disk needs root")
    try:
        variants = {"calm": {}, "filling": {"model.once": str(tmp_path / "filled"), "model.fill": str(disk / "junk")}}
        spec = changed(PLUGGED_IN, ablation={"variants": variants})
        with pytest.raises(kneesearch.SweepError, match=r"could not be written \(.*No space left"):
            sweep(spec, disk / "out")
        (disk / "junk").unlink()
        result = sweep_in_process(spec, disk / "out")
        assert (len(result.runs), result.runs.test_loss.nunique()) == (2, 1)
        assert sorted(run.info.status for run in mlflow_runs(disk / "out", "run")) == ["FINISHED"] * 2
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_two_workers_give_the_same_result_when_one_dies_and_their_failure_is_the_trials_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("kneesearch.sweeps.tuner.RESTARTS", 1)
    variants = {"calm": {}, "killed": {"model.once": str(tmp_path / "died")}, "bad": {"model.fault": "memory"}}
    spec = changed(PLUGGED_IN, ablation={"variants": variants}, resources={"slots": 1, "workers": 2, "gpus": 0})
    with pytest.raises(kneesearch.SweepError, match="1 run failed: MemoryError"):
        sweep(spec, tmp_path / "out")
    runs = kneesearch.SweepResult(tmp_path / "out").runs
    assert ((tmp_path / "died").exists(), len(runs), runs.test_loss.nunique()) == (True, 2, 1)
    assert "Failed: bad seed 1: MemoryError: out of memory" in call_cli("status", tmp_path / "out").stdout
