"""Sweeps through `kneesearch.sweep`, all in one process, on a Ray that is already running."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import SMALL_SWIN, TINY, call_cli, changed, mlflow_runs, tiny_built_in

import kneesearch
from kneesearch.workers.local_ray import ray_is_running, ray_session
from kneesearch.records.status import read_status

PLUGGED_IN = {
    "data": {"path": "phantoms:90", "image_size": 32},
    "model": {"family": "plugged_in:Model"},
    "train": {"epochs": 3, "batch_size": 16},
    "seeds": [1],
    "resources": {"slots": 1, "gpus": 0},
}


@pytest.fixture(scope="module", autouse=True)
def users_ray():
    with pytest.MonkeyPatch.context() as patch, ray_session(2):
        patch.syspath_prepend(Path(__file__).parent)
        yield
        assert ray_is_running()


def sweep(spec, out):
    return kneesearch.sweep(spec, out=out, quiet=True)


def test_a_tuned_factorial_shares_studies_and_backbones_between_variants_that_differ_by_feln(tmp_path):
    result = sweep(tiny_built_in("swin-o-nets-tuned"), tmp_path)
    assert (result.results["missing"], len(result.runs), len(result.contrasts)) == ([], 8, 6)
    assert (len(result.trials), len(list((tmp_path / "records" / "trainings").iterdir()))) == (8, 4)


def test_folds_tune_inside_each_fold_and_pool_their_predictions(tmp_path):
    spec = changed(TINY, ablation={"components": ["se"]}, seeds=[1, 2], resources={"slots": 1})
    spec["data"]["folds"], spec["train"]["epochs"] = 3, 1
    spec["tune"] |= {"trials_per_variant": 2, "seeds_per_trial": 2}
    result = sweep(spec, tmp_path)
    assert result.trials.groupby(["variant", "fold"]).size().tolist() == [2] * 6
    assert (len(result.runs), result.results["test_images"]) == (12, 180)
    assert result.contrasts.exploratory.all()
    assert "sensitivity" in result.results["variants"][0]["endpoints"][">= severe"]


def test_the_search_design_sends_distinct_finalists_to_the_final_runs(tmp_path):
    ablation = {"design": "search", "components": ["mhcsa", "feln"], "finalists": 2}
    spec = changed(TINY, model=SMALL_SWIN, ablation=ablation, seeds=[1], resources={"slots": 1})
    spec["train"]["epochs"], spec["tune"]["trials_per_variant"] = 1, 5
    result = sweep(spec, tmp_path)
    best = result.trials.loc[result.trials.score.idxmax()]
    first, second = (variant["components"] for variant in result.results["variants"])
    assert first == {name: best[f"params.model.{name}"] for name in ("mhcsa", "feln")}
    assert second != first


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
    assert re.search(r"Failed: \w+ trial \d: MemoryError", call_cli("status", tmp_path).stdout)
    assert result.results["variants"][0]["chosen"] == [{"model.fault": ""}]


def test_a_failing_run_is_reported_and_the_others_stand(tmp_path):
    spec = changed(PLUGGED_IN, ablation={"variants": {"good": {"hidden": False}, "bad": {"model.fault": "memory"}}})
    with pytest.raises(kneesearch.SweepError, match=r"1 run\(s\) failed: MemoryError"):
        sweep(spec, tmp_path)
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
        sweep(changed(PLUGGED_IN, model={"family": "plugged_in:Model", "fault": "memory"}, **more), tmp_path)
    assert [run.info.status for run in mlflow_runs(tmp_path, "sweep")] == ["FAILED"]


def test_a_dead_workers_run_resumes_with_the_same_result(tmp_path):
    variants = {"calm": {}, "killed": {"model.once": str(tmp_path / "died")}}
    result = sweep(changed(PLUGGED_IN, ablation={"variants": variants}), tmp_path / "out")
    assert (tmp_path / "died").exists()
    assert result.runs.test_loss.nunique() == 1


def test_max_hours_stops_a_sweep_in_tuning_ready_to_resume(tmp_path):
    spec = changed(PLUGGED_IN, tune={"trials_per_variant": 10_000, "space": {"train.lr": {"uniform": [0.001, 0.01]}}})
    with pytest.raises(kneesearch.SweepStoppedError, match="max_hours"):
        kneesearch.sweep(spec, out=tmp_path, overrides={"max_hours": 0.004}, quiet=True)
    assert read_status(str(tmp_path)).state == "stopped"
    assert [run.info.status for run in mlflow_runs(tmp_path, "sweep")] == ["KILLED"]
    kept = {path: path.read_bytes() for path in tmp_path.glob("records/studies/*/trial-*.json")}
    spec["tune"]["trials_per_variant"] = len(kept) + 1
    assert set(sweep(spec, tmp_path).trials.state) <= {"complete", "pruned"}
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
        result = sweep(spec, disk / "out")
        assert (len(result.runs), result.runs.test_loss.nunique()) == (2, 1)
        assert sorted(run.info.status for run in mlflow_runs(disk / "out", "run")) == ["FINISHED"] * 2
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_torn_records_are_made_again_and_whole_ones_stay(swept, tmp_path):
    out = shutil.copytree(swept[1], tmp_path / "out")
    first, second, *whole = out.glob("records/runs/*")
    for path in (first / "record.json", second / "predictions.npz", next(out.glob("records/studies/*/chosen*"))):
        path.write_bytes(path.read_bytes()[:40])
    kept = [(folder / "record.json").read_bytes() for folder in whole]
    sweep(swept[0], out)
    assert (out / "predictions.csv").read_text() == (swept[1] / "predictions.csv").read_text()
    assert [(folder / "record.json").read_bytes() for folder in whole] == kept


def test_two_workers_give_the_same_result_when_one_dies_and_their_failure_is_the_trials_alone(tmp_path):
    variants = {"calm": {}, "killed": {"model.once": str(tmp_path / "died")}, "bad": {"model.fault": "memory"}}
    spec = changed(PLUGGED_IN, ablation={"variants": variants}, resources={"workers": 2, "gpus": 0})
    with pytest.raises(kneesearch.SweepError, match=r"1 run\(s\) failed: MemoryError"):
        sweep(spec, tmp_path / "out")
    runs = kneesearch.SweepResult(tmp_path / "out").runs
    assert ((tmp_path / "died").exists(), len(runs), runs.test_loss.nunique()) == (True, 2, 1)
    assert "Failed: bad seed 1: MemoryError: out of memory" in call_cli("status", tmp_path / "out").stdout
