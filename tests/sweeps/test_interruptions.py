import re
import signal
import subprocess

import psutil
from helpers import call_cli, command, mlflow_runs, sweep_in_process
from testbed import wait_for


def test_a_terminated_and_then_killed_sweep_ends_as_an_undisturbed_one(swept, tmp_path):
    spec, undisturbed, _ = swept
    out = tmp_path / "out"
    for stop, records in (
        (signal.SIGTERM, "studies/*/paused-1.json"),
        (signal.SIGKILL, "runs/*/record.json"),
    ):
        earlier = set(out.glob(f"records/{records}"))
        arguments = command("sweep", spec, "--out", out, "--set", "resources.slots=1")
        driver = subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True)
        wait_for(lambda records=records, earlier=earlier: set(out.glob(f"records/{records}")) - earlier, records)
        started = psutil.Process(driver.pid).children(recursive=True)
        if stop == signal.SIGKILL:
            driver.send_signal(signal.SIGSTOP)
            assert "another sweep is running" in call_cli("sweep", spec, "--out", out, status=2).stderr
        driver.send_signal(stop)
        said = driver.communicate(timeout=120)[1]
        assert driver.returncode != 0
        assert not re.search(r"Traceback|SIGTERM received|0x7f", said), said
        assert ("its driver has died" if stop == signal.SIGKILL else "stopped") in call_cli("status", out).stdout
        alive = psutil.wait_procs(started, timeout=90)[1]
        assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    sweep_in_process(spec, out)
    assert (out / "predictions.csv").read_text() == (undisturbed / "predictions.csv").read_text()
    names, expected = (
        sorted((run.info.run_name, run.info.status) for run in mlflow_runs(o)) for o in (out, undisturbed)
    )
    assert names == expected
