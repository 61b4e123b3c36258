import subprocess
from pathlib import Path

import psutil
import pytest
from helpers import command, write_spec
from testbed import kill_tree, wait_for

from kneesearch.machine import cores

TOTAL = 8 * 2**30
"""Ray ends processes until it has freed a twentieth of this, which one worker holds."""
BOUND = [
    "unshare",
    "--mount",
    "sh",
    "-c",
    'mount --bind "$0" /proc/meminfo && mount -t tmpfs none /sys/fs/cgroup && exec "$@"',
]


def set_free_memory(path, share):
    """In place, and always of the same length, since Ray reads it at any moment."""
    with path.open("r+") as file:
        for name, size in (("MemTotal", TOTAL), ("MemFree", share * TOTAL), ("MemAvailable", share * TOTAL)):
            file.write(f"{name}: {int(size) // 1024:12} kB\n")
        file.writelines(
            f"{name}: 0 kB\n" for name in ("Buffers", "Cached", "SReclaimable", "Shmem", "Active", "Inactive")
        )


def test_a_sweep_goes_on_with_fewer_slots_when_memory_runs_low(tmp_path):
    """Ray's real monitor ends a worker. It reads a /proc/meminfo of the test's own, so other programs play no part."""
    (memory := tmp_path / "meminfo").touch()
    set_free_memory(memory, 0.9)
    if cores() < 2 or subprocess.run([*BOUND, memory, "true"], capture_output=True).returncode:
        pytest.skip("needs two cores, Linux and root")
    (room := tmp_path / "room").mkdir()
    spec = {
        "data": {"path": "phantoms:90", "image_size": 32},
        "model": {"family": "plugged_in:Hog", "room": str(room)},
        "train": {"epochs": 1},
        "seeds": [1, 2],
        "resources": {"gpus": 0},
    }
    arguments = command("sweep", write_spec(tmp_path / "spec.yaml", spec), "--out", tmp_path / "out")
    with (log := tmp_path / "log").open("w") as file:
        driver = subprocess.Popen([*BOUND, memory, *arguments], cwd=Path(__file__).parent, stderr=file)
    try:
        wait_for(lambda: len(list(room.iterdir())) == 2 or driver.poll() is not None, "both workers")
        workers = [int(path.name) for path in room.iterdir()]
        set_free_memory(memory, 0.049)
        wait_for(lambda: not all(map(psutil.pid_exists, workers)), "Ray to end a worker", 60)
        set_free_memory(memory, 0.9)
        wait_for(lambda: "Memory ran low, so the sweep goes on with 1 slot." in log.read_text(), "one slot fewer", 60)
        room.rename(tmp_path / "left")
        assert driver.wait(300) == 0, log.read_text()
    finally:
        kill_tree(driver)
    assert len(list(tmp_path.glob("out/records/runs/*/record.json"))) == 2
