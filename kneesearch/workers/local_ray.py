"""The Ray that a sweep runs on. One that it starts itself listens on loopback only and tells no one of itself."""

import logging
import secrets
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from kneesearch.environment import environment
from kneesearch.planning.nodes import on_a_cluster, ray_is_running
from kneesearch.workers.private_names import ray_on_loopback

OWN_RAY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this is what binds Ray to loopback.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_worker_niceness": "0",  # At its default of 15, any other busy program starves the workers.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_enable_metrics_collection": "0",
}


def connect(**options: object) -> None:
    """`ray.init`, but SIGTERM stays with its handler. Ray's own would end the process with a native stack dump."""
    import ray

    handler = signal.getsignal(signal.SIGTERM)
    ray.init(log_to_driver=False, logging_level=logging.ERROR, **options)
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)


@contextmanager
def ray_session(cpus: int) -> Iterator[bool]:
    """Use the caller's Ray or the job's cluster and leave it running, or else start and stop one. Yields if it did."""
    with environment({"RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1"}):
        import ray

        if on_a_cluster():
            if not ray_is_running():
                connect()
            yield False
            return
        with environment(OWN_RAY | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}), ray_on_loopback():
            try:
                connect(address="local", num_cpus=cpus, include_dashboard=False, object_store_memory=200_000_000)
                yield True
            finally:
                ray.shutdown(wait_for_processes=True)
