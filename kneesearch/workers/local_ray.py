"""The Ray that a sweep runs on.

One that it starts itself wants a token, tells no one of itself, and on one machine listens on loopback only.
"""

import logging
import secrets
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from kneesearch.environment import environment
from kneesearch.errors import SweepError, first_line
from kneesearch.machine import OBJECT_STORE, TRIES_TO_START, machine_name, slurm_nodes
from kneesearch.planning.nodes import gpus_for, on_a_cluster, ray_is_running, this_machine
from kneesearch.spec.schema import Resources
from kneesearch.workers.private_names import private_ray
from kneesearch.workers.ray_folder import ray_folder
from kneesearch.workers.slurm_nodes import other_nodes, own_address

OWN_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_worker_niceness": "0",  # At its default of 15, any other busy program starves the workers.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_enable_metrics_collection": "0",
    # This is no address, so Ray Train asks no one. Otherwise it looks for a dashboard for 12 s as each trainer ends.
    "RAY_API_SERVER_ADDRESS": "none",
    "RAY_preload_python_modules": "kneesearch.quick_start",
}


def connect(**options: object) -> None:
    """`ray.init`, but SIGTERM stays with its handler. Ray's own would end the process with a native stack dump."""
    import ray

    handler = signal.getsignal(signal.SIGTERM)
    ray.init(log_to_driver=False, logging_level=logging.ERROR, **options)
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)


def start(**options: object) -> None:
    for tries in range(1, TRIES_TO_START + 1):
        try:
            return connect(address="local", include_dashboard=False, **options)
        except Exception as error:  # Ray raises this very class.
            if tries == TRIES_TO_START:
                raise SweepError(
                    f"Ray could not start on {machine_name()}. The machine may be very busy, or its disk slow. To keep "
                    f"Ray's logs, set RAY_TMPDIR=/tmp and run the same command again. Ray said: {first_line(error)}"
                ) from None


@contextmanager
def own_ray(resources: Resources) -> Iterator[None]:
    """On this machine, and on the other nodes of its Slurm job."""
    import ray

    node, address = this_machine(resources), own_address() if slurm_nodes() > 1 else None
    variables = OWN_RAY | gpus_for(resources).only_usable() | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
    variables["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "1" if address else "0"  # On any system, 0 binds Ray to loopback.
    # Ray warns when a node has four times this many processes. Its default is the cores, and a slot has about six.
    variables["RAY_worker_maximum_startup_concurrency"] = str(max(16, 2 * int(node.cpus)))
    memory = max(0, int(node.memory) - OBJECT_STORE)
    with ray_folder() as folder, private_ray(variables, memory, folder, address) as options:
        try:
            sizes = {"num_cpus": int(node.cpus), "num_gpus": int(node.gpus), "object_store_memory": OBJECT_STORE}
            start(**sizes, **options)
            with other_nodes(ray.get_runtime_context().gcs_address) if address else nullcontext():
                yield
        finally:
            ray.shutdown(wait_for_processes=True)


@contextmanager
def ray_session(resources: Resources) -> Iterator[bool]:
    """Use the caller's Ray or the job's cluster and leave it running, or else start and stop one. Yields if it did."""
    with environment({"RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1"}):
        if not on_a_cluster():
            with own_ray(resources):
                yield True
            return
        if not ray_is_running():
            connect()
        yield False
