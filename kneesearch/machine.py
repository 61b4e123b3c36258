"""What this machine has to offer, within the limits of a container or a Slurm job."""

import math
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from kneesearch.errors import InputError

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")

# glibc gives large blocks back to the system at once, and then pays a page fault for each 4 kB of the next
# batch's activations. With these settings, read when a process starts, it keeps them.
ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40), "MALLOC_ARENA_MAX": "1"}
TRIES_TO_START = 3
"""Ray gives its processes a fixed time to start. On a busy node, or from a shared disk, they can miss it."""
OBJECT_STORE = 200_000_000
"""The bytes of a node's memory that Ray keeps for objects. Images do not pass through it."""


def check_system() -> None:
    if sys.platform == "win32":
        raise InputError(
            "A sweep cannot run directly on Windows. Please use WSL, which is Linux inside Windows: run "
            "`wsl --install` in PowerShell, and then install kneesearch in the Ubuntu window that opens."
        )


def machine_name() -> str:
    return socket.gethostname()


def slurm_job() -> str | None:
    """The id of the Slurm job that this process is part of. The shell that `salloc` opens on a login node is not."""
    return os.environ.get("SLURM_JOB_ID") if "SLURMD_NODENAME" in os.environ else None


def slurm_number(name: str) -> float:
    """One of the job's limits on this node. Slurm leaves it out, or gives 0, if there is none."""
    return (slurm_job() and int(os.environ.get(name, "0"))) or math.inf


def is_batch_script() -> bool:
    """Whether this is a job's own script. A step, which `srun` starts, owns only its part of the job."""
    return bool(slurm_job()) and "SLURM_STEP_ID" not in os.environ


def slurm_nodes() -> int:
    """How many nodes a sweep may use."""
    return int(os.environ["SLURM_JOB_NUM_NODES"]) if is_batch_script() else 1


def cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's cgroup and all above it, in both versions. Slurm sets a job's limits some levels up."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = PurePosixPath(path.lstrip("/"))
            yield from (CGROUPS / (controller if controllers else "") / each for each in (own, *own.parents))


def limits_in(folder: Path, *names: str) -> list[int]:
    """The numbers in those of the files that exist. There are none if a file says that there is no limit."""
    words = []
    for name in names:
        with suppress(OSError):
            words += (folder / name).read_text().split()
    return list(map(int, words)) if all(map(str.isdigit, words)) else []


def cores() -> int:
    """The cores that this process may use."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = (limits_in(each, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us") for each in cgroup_folders("cpu"))
    shares = [quota / period for quota, period in filter(None, quotas)]
    return max(1, int(min(allowed, slurm_number("SLURM_CPUS_ON_NODE"), *shares)))


def memory() -> int:
    """The bytes of memory that this process and its children may use."""
    files = ("memory.max", "memory.limit_in_bytes")
    limits = [limit for folder in cgroup_folders("memory") for limit in limits_in(folder, *files)]
    for_each_cpu = slurm_number("SLURM_MEM_PER_CPU") * slurm_number("SLURM_CPUS_ON_NODE")
    for_each_gpu = slurm_number("SLURM_MEM_PER_GPU") * slurm_number("SLURM_GPUS_ON_NODE")
    of_job = 2**20 * min(slurm_number("SLURM_MEM_PER_NODE"), for_each_cpu, for_each_gpu)
    return int(min(psutil.virtual_memory().total, of_job, *limits))
