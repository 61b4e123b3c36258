"""What a sweep shows of a training that has not ended."""

import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from helpers import browser_page, call_cli, command, mlflow_runs, write_spec
from mlflow_ui import running_ui
from testbed import free_port, kill_tree, wait_for

from kneesearch.spec.settings import Train
from kneesearch.tune.live import Training

DRAWN_CURVES = """() => [...document.querySelectorAll('.js-plotly-plot')]
    .map(plot => plot.data.find(line => line.name === 'full seed 1')?.y ?? [])"""


def heed_ctrl_c():
    """Tests that run in a shell's background would pass on its deafness to it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def has_loaded_torch(process):
    return any("libtorch" in each.path for each in process.memory_maps())


def test_status_mlflow_and_the_browser_follow_a_training_epoch_by_epoch_until_ctrl_c(tmp_path):
    """The model trains one epoch for each file in its gate. The page is never reloaded: MLflow refreshes it."""
    (gate := tmp_path / "gate").mkdir()
    spec = {
        "data": {"path": "phantoms:30", "image_size": 32},
        "model": {"family": "plugged_in:Gated", "gate": str(gate)},
        "train": {"epochs": 4, "batch_size": 64},
        "seeds": [1, 2],
        "resources": {"slots": 1, "gpus": 0},
    }
    out = tmp_path / "out"

    def train_epoch(number):
        (gate / str(number)).touch()
        wait_for(
            lambda: f"seed 1: {number} of 4 epochs, validation macro_f1 0." in call_cli("status", out).stdout, "it"
        )
        (run,) = wait_for(lambda: [run for run in mlflow_runs(out, "run") if "val_loss" in run.data.metrics], "MLflow")
        assert (run.info.status, run.info.end_time) == ("RUNNING", None)

    def curves_of(page, epochs):
        page.clock.fast_forward(30_000)  # To MLflow's next refresh.
        page.wait_for_timeout(1500)
        drawn = page.evaluate(DRAWN_CURVES)
        return [len(curve) for curve in drawn] == [epochs] * 3 and drawn

    arguments = command("sweep", write_spec(tmp_path / "spec.yaml", spec), "--out", out)
    with (log := tmp_path / "log").open("w") as file:
        driver = subprocess.Popen(arguments, cwd=Path(__file__).parent, stderr=file, preexec_fn=heed_ctrl_c)
    try:
        wait_for((out / "sweep.json").exists, "the sweep's folder")
        with running_ui(out, free_port()) as links, browser_page() as page:
            train_epoch(1)
            train_epoch(2)
            assert sum(map(has_loaded_torch, psutil.Process(driver.pid).children(recursive=True))) == 1  # The worker.
            page.clock.install()
            page.goto(links["Learning curves"])
            before = wait_for(lambda: curves_of(page, 2), "two points")
            train_epoch(3)
            after = wait_for(lambda: curves_of(page, 3), "a third point")
        assert [curve[:2] for curve in after] == before
        assert pytest.approx(mlflow_runs(out, "run")[0].data.metrics["train_loss"]) in [curve[-1] for curve in after]
        (gate / "4").touch()
        wait_for(lambda: "test_macro_f1" in mlflow_runs(out, "variant")[0].data.metrics, "the variant's mean")
        assert mlflow_runs(out, "variant")[0].info.status == "RUNNING"
        wait_for(lambda: "seed 2: 0 of 4" in call_cli("status", out).stdout, "the second seed")
        driver.send_signal(signal.SIGINT)
        (gate / "5").touch()
        assert driver.wait(120) != 0
    finally:
        kill_tree(driver)
    assert ("Traceback" in log.read_text(), "stopped" in call_cli("status", out).stdout) == (False, True)
    statuses = {run.info.run_name: run.info.status for run in mlflow_runs(out, "run")}
    assert statuses == {"full seed 1": "FINISHED", "full seed 2": "KILLED"}


def test_a_run_that_its_search_has_trained_is_not_shown_at_its_first_epoch():
    shown = [Training("full seed 1", Train(epochs=3), print, is_trained=each).status() for each in (False, True)]
    assert list(map(str, shown)) == ["full seed 1: 0 of 3 epochs", "full seed 1: scoring the trained model"]
