import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import TINY, changed, write_spec
from testbed import SECONDS_TO_HANG

from kneesearch.machine import cores

ISOLATED = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
# Ray is imported before the sweep, and another Ray with another token runs after it.
NOTEBOOK = """
import os, sys, ray, kneesearch
from kneesearch.workers.local_ray import ray_session

sweep, before = kneesearch.sweep, dict(os.environ)
sweep(sys.argv[1], out=sys.argv[2])
assert dict(os.environ) == before
with ray_session(kneesearch.load_spec(sys.argv[1]).resources):
    assert ray.get(ray.remote(lambda: 7).remote(), timeout=120) == 7
"""


def watch(home, *arguments):
    """With a new home folder, and none of the settings that make Ray or MLflow keep quiet."""
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("a network namespace needs Linux, root and iproute2")
    bare = {"HOME": str(home), "PATH": os.environ["PATH"], "XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"]}
    watcher = [sys.executable, Path(__file__).with_name("watch_network.py")]
    done = subprocess.run(
        [*ISOLATED, *watcher, *arguments], env=bare, capture_output=True, text=True, timeout=SECONDS_TO_HANG
    )
    return json.loads(done.stdout) | {"said": done.stderr}


def test_the_watcher_sees_requests_and_open_ports(tmp_path):
    loud = "import socket, time, urllib.request; s = socket.create_server(('', 0)); time.sleep(1); "
    seen = watch(tmp_path, sys.executable, "-c", loud + "urllib.request.urlopen('http://example.invalid/')")
    assert seen["requests"] == ["GET http://example.invalid/ HTTP/1.1"]
    assert "0.0.0.0" in seen["listened"]


def test_a_local_sweep_calls_no_one_and_listens_on_loopback_only(tmp_path):
    """Each name in `private_names` has its part in this: without it, the test fails. Two workers open most ports."""
    resources = {"slots": 1, "workers": min(2, cores()), "gpus": 0}
    spec = changed(TINY, ablation={"components": []}, tune=None, seeds=[1], resources=resources)
    seen = watch(tmp_path, sys.executable, "-c", NOTEBOOK, write_spec(tmp_path / "spec.yaml", spec), tmp_path / "out")
    assert (seen["status"], seen["requests"]) == (0, []), seen["said"]
    assert set(seen["listened"]) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
