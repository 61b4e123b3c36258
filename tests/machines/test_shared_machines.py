"""Limits, folders and file systems as batch jobs, containers and shared servers have them."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from helpers import QUIET, TINY, call_cli, changed, command, mlflow_runs, write_spec
from testbed import SECONDS_TO_HANG

from kneesearch import InputError, SweepError, machine, sweep
from kneesearch.planning.nodes import check_machine
from kneesearch.records.folder import open_folder
from kneesearch.records.status import Status, read_status
from kneesearch.spec.schema import Resources
from kneesearch.storage import locks
from kneesearch.storage.opening import open_storage
from kneesearch.workers import local_ray
from kneesearch.workers.ray_folder import ray_folder

GB = 2**30
ONE_RUN = changed(TINY, ablation={"components": []}, tune=None, seeds=[1], resources={"slots": 1})
IN_A_JOB = {"SLURM_JOB_ID": "7", "SLURMD_NODENAME": "one", "SLURM_JOB_NUM_NODES": "1", "SLURM_CPUS_ON_NODE": "3"}


@pytest.fixture
def big_host(tmp_path, monkeypatch):
    """It has 64 cores and 512 GB, and the cgroups that the test writes."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=512 * GB))
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    return tmp_path


@pytest.mark.parametrize(
    ("files", "variables", "cores", "memory"),
    [
        ({}, {}, 64, 512),
        ({"own": "0::/", "cpu.max": "250000 100000", "memory.max": 6 * GB}, {}, 2, 6),
        (
            {
                "own": "0::/job/step",
                "job/memory.max": 8 * GB,
                "job/step/memory.max": "max",
                "job/cpu.max": "max 100000",
            },
            {},
            64,
            8,
        ),
        (
            {"own": "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a", "memory/memory.limit_in_bytes": 4 * GB}
            | {"cpu/cpu.cfs_quota_us": 50000, "cpu/cpu.cfs_period_us": 100000},
            {},
            1,
            4,
        ),
        ({"own": "1:cpu:/", "cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, {}, 64, 512),
        ({}, IN_A_JOB | {"SLURM_MEM_PER_NODE": "10240"}, 3, 10),
        ({}, IN_A_JOB | {"SLURM_MEM_PER_CPU": "2048"}, 3, 6),
        ({}, IN_A_JOB | {"SLURM_MEM_PER_NODE": "0"}, 3, 512),
        ({}, {"SLURM_JOB_ID": "7", "SLURM_MEM_PER_NODE": "1024"}, 64, 512),
    ],
    ids=["host", "container", "nested", "version 1", "no quota", "job", "per cpu", "all memory", "salloc's shell"],
)
def test_cores_and_memory_are_those_of_the_container_or_job(big_host, monkeypatch, files, variables, cores, memory):
    for name, content in files.items():
        (big_host / name).parent.mkdir(parents=True, exist_ok=True)
        (big_host / name).write_text(f"{content}\n")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert (machine.cores(), machine.memory()) == (cores, memory * GB)


def test_a_job_gets_no_more_slots_than_it_has_cores(big_host, monkeypatch):
    for name, value in IN_A_JOB.items():
        monkeypatch.setenv(name, value)
    check_machine(Resources(slots=3), QUIET)
    with pytest.raises(InputError, match="do not fit the 3 CPU"):
        check_machine(Resources(slots=4), QUIET)


def test_rays_folder_is_new_private_and_removed(monkeypatch):
    """So a TMPDIR/ray that belongs to another user plays no part."""
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        monkeypatch.setattr(tempfile, "tempdir", short)
        monkeypatch.delenv("RAY_TMPDIR", raising=False)
        Path(short, "ray").touch()
        with ray_folder() as one, ray_folder() as two:
            assert (Path(one).parents[1], Path(one).parent.stat().st_mode & 0o777, one != two) == (
                Path(short),
                0o700,
                True,
            )
        assert [path.name for path in Path(short).iterdir()] == ["ray"]


def test_a_sweep_runs_with_a_read_only_home_a_long_tmpdir_and_no_file_locks(tmp_path):
    if not shutil.which("gcc") or subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("needs Linux, root and gcc")
    library, home, shared = tmp_path / "no_locks.so", tmp_path / "home", tmp_path / "lustre 100%"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("no_locks.c")], check=True)
    (scratch := shared / ("scratch" * 7)).mkdir(parents=True)
    home.mkdir()
    variables = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    variables |= {"HOME": str(home), "TMPDIR": str(scratch), "LD_PRELOAD": str(library), "NO_LOCKS": str(shared)}
    read_only = ["unshare", "--mount", "sh", "-c", 'mount --bind -o ro "$HOME" "$HOME" && exec "$@"', "-"]

    def run(*arguments):
        options = {"env": variables, "cwd": shared, "capture_output": True, "text": True, "timeout": SECONDS_TO_HANG}
        return subprocess.run([*read_only, *arguments], **options)

    sqlite = "import sqlite3; sqlite3.connect('probe.db').execute('create table t (a)')"
    assert "disk I/O error" in run(sys.executable, "-c", sqlite).stderr
    (shared / "probe.db").unlink()
    (shared / "out/mlflow.db.lock").mkdir(parents=True)  # As a killed driver leaves it.
    done = run(*command("sweep", write_spec(tmp_path / "spec.yaml", ONE_RUN), "--out", "out"))
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    assert len(mlflow_runs(shared / "out", "run")) == 1
    assert list(scratch.glob("kneesearch-cache-*/images/*.npy"))
    assert {path.name for path in shared.iterdir()} == {"out", scratch.name}


def test_a_ray_that_cannot_start_ends_in_a_message(monkeypatch):
    monkeypatch.setattr(local_ray, "OBJECT_STORE", 1)  # Ray refuses so small a store.
    monkeypatch.setattr(local_ray, "TRIES_TO_START", 2)
    with pytest.raises(SweepError, match=r"Ray could not start.*RAY_TMPDIR"), local_ray.ray_session(Resources()):
        pass


def test_a_cache_folder_that_was_named_but_cannot_be_written_is_refused(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert "XDG_CACHE_HOME" in call_cli("sweep", "demo", "--out", tmp_path / "out", status=2).stderr


@pytest.mark.parametrize("option", ["localflock", "nolock"])
def test_locks_that_other_machines_do_not_see_are_not_trusted(tmp_path, monkeypatch, option):
    mounts = [
        SimpleNamespace(mountpoint="/", opts="rw"),
        SimpleNamespace(mountpoint=str(tmp_path / "a"), opts=f"rw,{option}"),
    ]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    (tmp_path / "a").mkdir()
    assert (locks.can_lock(tmp_path / "a/new"), locks.can_lock(tmp_path / "ab")) == (False, True)


@pytest.mark.parametrize("machine_name", ["another", machine.machine_name()])
def test_where_no_lock_tells_a_driver_counts_as_alive_until_it_falls_silent(tmp_path, monkeypatch, machine_name):
    if machine_name != "another":
        monkeypatch.setattr(psutil, "disk_partitions", lambda all: [SimpleNamespace(mountpoint="/", opts="nolock")])
    storage = open_storage(tmp_path)
    with open_folder(storage, "first", None) as folder:
        driver = "elsewhere" if machine_name == "another" else folder.status.driver
    (path := tmp_path / "status.json").write_text(json.dumps(asdict(Status("x", driver=driver, machine=machine_name))))
    assert read_status(str(tmp_path)).state == "running"
    with pytest.raises(InputError, match="another sweep is running"), open_folder(storage, "second", None):
        pass
    os.utime(path, (time.time() - 61,) * 2)
    assert read_status(str(tmp_path)).state == "dead"
    with open_folder(storage, "second", None):
        assert read_status(str(tmp_path)).name == "second"


def test_a_dry_run_estimates_the_image_cache_without_writing_it(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    spec = changed(ONE_RUN, data={"path": "phantoms:90", "image_size": 128})
    printed = call_cli("sweep", write_spec(tmp_path / "spec.yaml", spec), "--out", tmp_path / "out", "--dry-run").stdout
    assert "3 MB of images" in printed
    assert sum(len(np.load(path)) for path in tmp_path.glob("kneesearch/images/*.npy")) <= 32


@pytest.mark.parametrize("uri", ["./mlruns", "file:///tmp/mlruns", "localhost:5000", "s3://bucket/runs"])
def test_a_tracking_uri_that_mlflow_cannot_log_to_is_refused_before_any_work(tmp_path, uri):
    printed = call_cli("sweep", "demo", "--set", f"tracking.uri={uri}", status=2, cwd=tmp_path).stderr
    assert ("sqlite:///runs.db" in printed, list(tmp_path.iterdir())) == (True, [])


def test_windows_users_are_sent_to_wsl(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "sys", SimpleNamespace(platform="win32"))
    with pytest.raises(InputError, match="wsl --install"):
        sweep("demo", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
