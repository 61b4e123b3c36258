"""What a sweep shows of a training that has not ended."""

import subprocess
from pathlib import Path

from helpers import call_cli, command, mlflow_runs, write_spec
from testbed import wait_for


def test_status_and_mlflow_follow_a_training_epoch_by_epoch(tmp_path):
    (gate := tmp_path / "gate").mkdir()
    spec = {
        "data": {"path": "phantoms:30", "image_size": 32},
        "model": {"family": "plugged_in:Gated", "gate": str(gate)},
        "train": {"epochs": 3, "batch_size": 64},
        "seeds": [1, 2],
        "resources": {"slots": 1, "gpus": 0},
    }
    out = tmp_path / "out"

    def run_after(epochs):
        runs = [run for run in mlflow_runs(out, "run") if "val_loss" in run.data.metrics]
        return (
            runs and f"seed 1: {epochs} of 3 epochs, validation macro_f1 0." in call_cli("status", out).stdout and runs
        )

    arguments = command("sweep", write_spec(tmp_path / "spec.yaml", spec), "--out", out)
    with subprocess.Popen(arguments, cwd=Path(__file__).parent) as driver:
        try:
            wait_for(lambda: (out / "sweep.json").exists() and "0 of 3" in call_cli("status", out).stdout, "a start")
            for epochs in (1, 2):
                (gate / str(epochs)).touch()
                (run,) = wait_for(lambda epochs=epochs: run_after(epochs), f"epoch {epochs}")
                assert (run.info.status, run.info.end_time) == ("RUNNING", None)
            (gate / "3").touch()
            wait_for(lambda: "test_macro_f1" in mlflow_runs(out, "variant")[0].data.metrics, "the variant's mean")
            assert mlflow_runs(out, "variant")[0].info.status == "RUNNING"
            call_cli("stop", out)
        finally:
            driver.terminate()
    statuses = {run.info.run_name: run.info.status for run in mlflow_runs(out, "run")}
    assert statuses == {"full seed 1": "FINISHED", "full seed 2": "KILLED"}
