"""The path that docs/clusters.md describes, with a real `ray up` over SSH."""

import json
import random
import shutil
from pathlib import Path
from subprocess import DEVNULL

import yaml
from helpers import write_spec
from lab import lab_network
from testbed import descendants, kill_tree, named, wait_for

ROOT = Path(__file__).parents[2]
ADDRESS = ["--address", "http://127.0.0.1:18265"]
OUT = "sweeps/it's $mine"
SPEC = {
    "data": {"path": "phantoms:60", "image_size": 32},
    "model": {"family": "plugged_in:Model", "meet": True, "weights": "start.bin"},
    "train": {"epochs": 15, "batch_size": 16},  # So that no run ends while a slow machine starts the other slot.
    "ablation": {"components": ["hidden"]},
    "seeds": [1, 2, 3],
}


def running(machine, *words):
    return [process for word in words for process in named(descendants(machine), word)]


def test_a_lab_cluster_from_up_to_down(tmp_path):
    with lab_network(tmp_path) as lab:
        homes = [lab.boot(address) for address in ("127.0.0.2", "127.0.0.3")]
        config = yaml.safe_load((ROOT / "cluster/lab.yaml").read_text())
        config["provider"] |= {"head_ip": "127.0.0.2", "worker_ips": ["127.0.0.3"]}
        config["auth"] = {"ssh_user": "root", "ssh_private_key": str(lab.key)}
        for kind, address in (("head", "127.0.0.2"), ("worker", "127.0.0.3")):  # All share one network interface.
            config[f"{kind}_start_ray_commands"][-1] += f" --node-ip-address={address}"
        cluster = write_spec(tmp_path / "lab.yaml", config)
        lab.run("ray", "up", cluster, "--yes", "--disable-usage-stats", cwd=ROOT)
        tunnel = lab.start("ray", "dashboard", cluster, "--port", 18265, cwd=ROOT, stdout=DEVNULL, stderr=DEVNULL)
        wait_for(lambda: running(lab.machines[1], "raylet"), "the worker")

        (laptop := tmp_path / "project").mkdir()
        shutil.copy(ROOT / "tests/sweeps/plugged_in.py", laptop)
        (laptop / "start.bin").write_bytes(weights := random.Random(0).randbytes(101 * 2**20))  # More than a job takes.
        sweep = ["kneesearch", "sweep", write_spec(laptop / "spec.yaml", SPEC), "--out", OUT, *ADDRESS]
        assert "Submitted" in lab.run(*sweep, "--no-wait", cwd=laptop)
        assert "another sweep is running" in lab.run(*sweep, cwd=laptop, status=2)
        wait_for(lambda: all((home / "trained").exists() for home in homes), "both machines to train")
        assert "running.\nRuns: 0 of 6\nSlots: 2" in lab.run("kneesearch", "status", OUT, *ADDRESS)
        assert "stopped" in lab.run("kneesearch", "stop", OUT, *ADDRESS)
        for home in homes:
            (home / "go").touch()
        printed = lab.run(*sweep, "--set", "resources.slots=1", cwd=laptop)
        assert "inconclusive" in printed
        assert "INFO" not in printed

        lab.run("kneesearch", "report", OUT, *ADDRESS, cwd=laptop)
        fetched, there = (json.loads((at / "report/report.json").read_text()) for at in (laptop, homes[0] / OUT))
        assert (fetched, len(fetched["runs"])) == (there, 6)
        assert "http://127.0.0.1:5001/#/compare-runs" in lab.run("kneesearch", "ui", OUT, *ADDRESS, "--no-browser")
        assert len(list(homes[1].glob(".cache/kneesearch/images/*.npy"))) == 1
        cached = [path for path in homes[1].glob(".cache/kneesearch/weights/*") if path.suffix != ".lock"]
        assert [path.read_bytes() == weights for path in cached] == [True]
        assert not (homes[1] / "sweeps").exists()

        (tmp_path / "laptop/.ray/auth_token").rename(token := tmp_path / "token")
        assert "wants its token" in lab.run("kneesearch", "status", OUT, *ADDRESS, status=2)
        token.rename(tmp_path / "laptop/.ray/auth_token")
        kill_tree(tunnel)
        lab.run("ray", "down", cluster, "--yes", cwd=ROOT)
        wait_for(lambda: not running(lab.machines[0], "raylet", "mlflow"), "Ray and MLflow to end")
        assert (homes[0] / OUT / "predictions.csv").exists()
        assert (homes[0] / "kneesearch-mlflow/mlflow.db").exists()
