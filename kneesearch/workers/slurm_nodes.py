"""The other nodes of a Slurm job, as nodes of the sweep's Ray. `srun` runs this module on each of them.

Every port is one that the system has chosen, and every process is ended by its own parent, so two jobs on one node
never meet. `ray stop` would end the Ray of both.
"""

import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from kneesearch.errors import InputError, SweepError
from kneesearch.machine import cores, machine_name, memory, slurm_nodes
from kneesearch.training.gpus import VISIBLE, find_gpus
from kneesearch.workers.ray_folder import ray_folder
from kneesearch.workers.slurm_commands import slurm

OBJECT_STORE = 200_000_000
SECONDS_TO_JOIN = 600
SECONDS_TO_LEAVE = 20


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


def wait_for_nodes(step: subprocess.Popen) -> None:
    import ray

    deadline = time.monotonic() + SECONDS_TO_JOIN
    while (joined := sum(node["Alive"] for node in ray.nodes())) < slurm_nodes():
        if step.poll() is not None or time.monotonic() > deadline:
            raise SweepError(
                f"Ray started on only {joined} of the job's {slurm_nodes()} nodes. The lines above may say why. "
                "A job with --nodes=1 needs no connection between nodes."
            )
        time.sleep(0.2)


@contextmanager
def other_nodes(address: str) -> Iterator[None]:
    """They get Ray's token in their environment, which other users cannot read."""
    count = slurm_nodes() - 1
    command = ["srun", f"--nodes={count}", f"--ntasks={count}", "--ntasks-per-node=1"]
    command += [f"--exclude={os.environ['SLURMD_NODENAME']}", "--overlap", "--whole", "--cpu-bind=none"]
    command += ["--export=ALL", "--input=all", "--mpi=none", "--kill-on-bad-exit=1", "--quiet"]
    variables = {name: value for name, value in os.environ.items() if name != VISIBLE}  # Slurm sets each node's own.
    step = subprocess.Popen([*command, sys.executable, "-m", __name__, address], stdin=subprocess.PIPE, env=variables)
    try:
        wait_for_nodes(step)
        yield
    finally:
        with suppress(subprocess.TimeoutExpired):
            step.communicate(timeout=SECONDS_TO_LEAVE)  # The end of their input tells them to leave.
        step.kill()
        step.wait()


def serve(address: str) -> int:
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
        variables = os.environ | gpus.only_usable()
        with subprocess.Popen(command, env=variables, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as node:
            try:
                while node.poll() is None:
                    if select.select([sys.stdin], [], [], 1)[0] and not sys.stdin.readline():
                        return 0
                return 1
            finally:
                node.terminate()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            sys.exit(serve(sys.argv[1]))
    except (InputError, SweepError) as error:
        sys.exit(f"{os.environ['SLURMD_NODENAME']}: {error}")
