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

KILL = "ray::TrainController"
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
    with pytest.MonkeyPatch.context() as patch, ray_session(Resources(gpus=0)):
        patch.syspath_prepend(Path(__file__).parent)
        yield
        assert ray_is_running()


def sweep(spec, out):
    with without_figures():
        return kneesearch.sweep(spec, out=out, quiet=True)


def test_trials_that_fail_or_diverge_do_so_alone_and_a_killed_trainers_trial_resumes_on_its_cores(tmp_path):
    """The first trial ends its worker and that worker's trainer, which hold all of Ray's cores."""
    model = {"family": "plugged_in:Model", "once": str(tmp_path / "died")}
    tuning = {"trials_per_variant": 8, "space": {"model.fault": {"choice": [KILL, "memory", "nan"]}}}
    spec = changed(PLUGGED_IN, model=model | {"fault": KILL}, tune=tuning, resources={"cpus": cores(), "gpus": 0})
    before = dict(os.environ)
    result = sweep(spec, out := tmp_path / "out")
    assert (dict(os.environ), (tmp_path / "died").exists()) == (before, True)
    states = dict(zip(result.trials["params.model.fault"], result.trials.state, strict=True))
    assert (len(result.trials), states) == (3, {KILL: "complete", "memory": "failed", "nan": "diverged"})
    assert "out of memory" in result.report.read_text()
    assert re.search(r"Failed: \w+ seed 1 trial \d: MemoryError", call_cli("status", out).stdout)
    assert result.results["variants"][0]["chosen"] == [{"model.fault": KILL}]
    calm = sweep_in_process(PLUGGED_IN, tmp_path / "calm")
    assert result.runs.test_loss.item() == pytest.approx(calm.runs.test_loss.item(), rel=1e-5)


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
