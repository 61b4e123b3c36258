"""The head's MLflow server with its home on S3, and what is left of it when the head is gone."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager

from helpers import TINY, call_cli, changed, command, sweep_in_process
from testbed import descendants, free_port, named, wait_for

from kneesearch.storage.s3 import Bucket
from kneesearch.tracking.server import listening

HOME = Bucket("s3://study/kneesearch-mlflow")


@contextmanager
def hosted(cache, port, *options):
    arguments = command("cluster", "mlflow", "s3://study", "--port", port, *options)
    with subprocess.Popen(arguments, env=os.environ | {"XDG_CACHE_HOME": str(cache)}) as host:
        try:
            wait_for(lambda: listening(port) or host.poll() is not None, "MLflow")
            yield host
        finally:
            host.terminate()
    assert (host.returncode, listening(port)) == (0, False)


def test_results_outlive_the_head_and_a_laptop_never_overwrites_them(aws, tmp_path, monkeypatch):
    assert "holds no kneesearch-mlflow" in call_cli("cluster", "mlflow", "s3://study", status=2).stderr
    spec = changed(TINY, tune=None, ablation={"components": ["se"]}, seeds=[1, 2], train={"epochs": 1})
    out = tmp_path / "out"
    monkeypatch.setenv("KNEESEARCH_TRACKING_URI", f"http://127.0.0.1:{(port := free_port())}")
    with hosted(tmp_path / "head", port, "--head") as host:
        (first,) = named(descendants(host), "-m mlflow server")
        first.kill()
        wait_for(lambda: set(named(descendants(host), "-m mlflow server")) - {first} and listening(port), "a restart")
        sweep_in_process(spec, out)
    shutil.rmtree(tmp_path / "head")
    saved = dict(HOME.objects())
    assert sum(name.endswith("weights.safetensors") for name in saved) == 4
    with hosted(tmp_path / "laptop", port):
        call_cli("report", out, "--out", tmp_path / "again")
    again, local = (json.loads((at / "report.json").read_text()) for at in (tmp_path / "again", out / "report"))
    assert again["contrasts"] == local["contrasts"]
    assert dict(HOME.objects())["mlflow.db"] == saved["mlflow.db"]
