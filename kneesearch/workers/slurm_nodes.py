"""The other nodes of a Slurm job, as nodes of the sweep's Ray. `srun` runs this module on each of them.

Every port is one that the system has chosen, and every process is ended by its own parent, so two jobs on one node
never meet. `ray stop` would end the Ray of both.
"""

import os
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from kneesearch.errors import InputError, SweepError
from kneesearch.machine import OBJECT_STORE, TRIES_TO_START, cores, machine_name, memory, slurm_nodes
from kneesearch.training.gpus import VISIBLE, find_gpus
from kneesearch.workers.ray_folder import ray_folder
from kneesearch.workers.slurm_commands import slurm

SECONDS_TO_JOIN = 600
SECONDS_TO_LEAVE = 20
STEP = ("--nodes=1", "--ntasks=1", "--overlap", "--whole", "--cpu-bind=none", "--export=ALL", "--mpi=none", "--quiet")
NOT_FOR_A_STEP = (VISIBLE, "SLURM_GPUS", "SLURM_CPUS_PER_", "SLURM_NTASKS_PER_", "SLURM_TRES_PER_")
"""These variables describe the first node, or how the job was asked for."""


def own_address() -> str:
    """This node's address on the network that leads to the job's other nodes."""
    listed = slurm("sinfo", "--all", "--noheader", "--Node", f"--nodes={os.environ['SLURM_JOB_NODELIST']}", "-o%N %o")
    addresses = dict(line.split() for line in listed.splitlines())
    return address_towards(next(each for name, each in addresses.items() if name != os.environ["SLURMD_NODENAME"]))


def address_towards(other: str) -> str:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        try:
            probe.connect((other, 9))  # This only looks the route up, and sends nothing.
        except OSError as error:
            raise SweepError(f"The job's node {other} cannot be reached from {machine_name()} ({error}).") from None
        return probe.getsockname()[0]


def gpus_of_nodes() -> dict[str, int]:
    """Each node of the job, with the number of GPUs that the job has there. Slurm writes gpu:2 or gpu:a100:2."""
    details = slurm("scontrol", "--details", "show", "job", os.environ["SLURM_JOB_ID"])
    own = next(part for part in details.split("\n\n") if part.startswith(f"JobId={os.environ['SLURM_JOB_ID']} "))
    return {
        node: sum(map(int, re.findall(r"\bgpu(?::[^:(,\s]+)?:(\d+)", resources)))
        for nodes, resources in re.findall(r"^\s+Nodes=(\S+) (.*)", own, re.MULTILINE)
        for node in slurm("scontrol", "show", "hostnames", nodes).split()
    }


def start_on_other_nodes(*command: str) -> list[subprocess.Popen]:
    """A step on each, with all that the job has there.

    A step would inherit a request like --gpus=4, which one node cannot meet, so each names its own GPUs.
    """
    variables = {name: value for name, value in os.environ.items() if not name.startswith(NOT_FOR_A_STEP)}
    steps = []
    for node, gpus in gpus_of_nodes().items():
        if node != os.environ["SLURMD_NODENAME"]:
            options = [*STEP, f"--nodelist={node}", *([f"--gres=gpu:{gpus}"] if gpus else [])]
            steps.append(subprocess.Popen(["srun", *options, *command], stdin=subprocess.PIPE, env=variables))
    return steps


def wait_for_nodes(steps: list[subprocess.Popen]) -> None:
    import ray

    deadline = time.monotonic() + SECONDS_TO_JOIN
    while (joined := sum(node["Alive"] for node in ray.nodes())) < slurm_nodes():
        if any(step.poll() is not None for step in steps) or time.monotonic() > deadline:
            raise SweepError(
                f"Ray started on only {joined} of the job's {slurm_nodes()} nodes. The lines above may say why. "
                "A job with --nodes=1 needs no connection between nodes."
            )
        time.sleep(0.2)


def end_step(step: subprocess.Popen) -> None:
    with suppress(subprocess.TimeoutExpired):
        step.communicate(timeout=SECONDS_TO_LEAVE)  # The end of its input tells the node to leave.
    step.kill()
    step.wait()


@contextmanager
def other_nodes(address: str) -> Iterator[None]:
    """They get Ray's token in their environment, which other users cannot read."""
    steps = start_on_other_nodes(sys.executable, "-m", __name__, address)
    try:
        wait_for_nodes(steps)
        yield
    finally:
        with ThreadPoolExecutor() as pool:
            pool.map(end_step, steps)


def run_until_input_ends(command: list[str], variables: dict[str, str]) -> None:
    """If this node's Ray ends before that, it is started again."""
    for starts in range(1, TRIES_TO_START + 1):
        with (
            tempfile.TemporaryFile("w+") as log,
            subprocess.Popen(command, env=variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as node,
        ):
            try:
                while node.poll() is None:
                    if select.select([sys.stdin], [], [], 1)[0] and not sys.stdin.readline():
                        return
            finally:
                node.terminate()
            if starts == TRIES_TO_START:
                log.seek(0)
                raise SweepError(f"Ray has ended on this node. Its last words were:\n{log.read()[-2000:]}")


def serve(address: str) -> None:
    """Be a node of the Ray at this address, until the standard input ends."""
    gpus = find_gpus()
    for sentence in gpus.passed_over:
        print(f"{os.environ['SLURMD_NODENAME']}: {sentence}", file=sys.stderr, flush=True)
    with ray_folder() as folder:
        options = {
            "address": address,
            "node-ip-address": address_towards(address.rpartition(":")[0]),
            "temp-dir": folder,
            "num-cpus": cores(),
            "num-gpus": len(gpus.usable),
            "memory": max(0, memory() - OBJECT_STORE),
            "object-store-memory": OBJECT_STORE,
            **dict.fromkeys(("min-worker-port", "max-worker-port", "dashboard-agent-listen-port"), 0),
        }
        command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block"]
        command += [f"--{name}={value}" for name, value in options.items()]
        run_until_input_ends(command, os.environ | gpus.only_usable())


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            serve(sys.argv[1])
    except (InputError, SweepError) as error:
        sys.exit(f"{os.environ['SLURMD_NODENAME']}: {error}")
