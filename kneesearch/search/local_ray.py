"""The Ray that a sweep runs on. One that it starts itself listens on loopback only and tells no one of itself."""

import logging
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this is what binds Ray to loopback.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_worker_niceness": "0",  # At its default of 15, any other busy program starves the workers.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_enable_metrics_collection": "0",
}
UNNEEDED = ("start_api_server", "start_monitor", "start_log_monitor")
TOKEN = secrets.token_hex(32)
"""One for the life of the process, since Ray reads it only once."""
TRAIN_AND_TUNE = {
    "RAY_AIR_NEW_OUTPUT": "0",  # The newer output prints a banner even when told to be silent.
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "10",  # How often a slot that waits for a node asks if it is needed.
    "RAY_TRAIN_ENABLE_CONTROLLER_STRUCTURED_LOGGING": "0",  # It would take over the driver's logging.
    "RAY_TRAIN_METRICS_ENABLED": "0",
    "RAY_TRAIN_ENABLE_STATE_TRACKING": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # A sweep resumes from its own records.
    "TUNE_WARN_THRESHOLD_S": "1000000",
}


def ray_is_running() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def in_ray_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


@contextmanager
def environment(values: dict[str, str]) -> Iterator[None]:
    """Unlike `mock.patch.dict`, this never empties the environment, which other threads are reading."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def ray_session(cpus: int) -> Iterator[bool]:
    """Use the caller's Ray or the job's cluster and leave it running, or else start and stop one. Yields if it did."""
    with environment(TRAIN_AND_TUNE):
        if in_ray_job() and not ray_is_running():
            import ray

            ray.init(log_to_driver=False, logging_level=logging.ERROR)
        if ray_is_running():
            yield False
            return
        os.environ.update(ENVIRONMENT)
        os.environ.setdefault("RAY_AUTH_TOKEN", TOKEN)
        import ray  # It reads those variables as it is imported.
        from ray._private import node, ray_constants

        # Even with the dashboard and usage statistics off, Ray starts an API server whose only work is to ask
        # three cloud metadata addresses who hosts it. No setting prevents that, or the two monitors, which would
        # have nothing to do here.
        with (
            mock.patch.multiple(node.Node, **dict.fromkeys(UNNEEDED, mock.DEFAULT)),
            mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        ):
            try:
                ray.init(
                    address="local",
                    num_cpus=cpus,
                    include_dashboard=False,
                    object_store_memory=200_000_000,
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                )
                yield True
            finally:
                ray.shutdown(wait_for_processes=True)
