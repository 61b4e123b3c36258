"""The one Tuner that does all of a sweep's training."""

import logging
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import ray
from ray import tune

from kneesearch.environment import environment
from kneesearch.errors import SweepError, SweepStoppedError
from kneesearch.progress import Progress
from kneesearch.sweeps.callback import SweepCallback
from kneesearch.sweeps.searcher import SweepSearch
from kneesearch.tracking.recorder import Recorder
from kneesearch.tune.trainables import EpochTrainable, Inputs
from kneesearch.words import counted
from kneesearch.workers.capacity import Capacity, drivers_node_resource
from kneesearch.workers.channel import start_channel

RESTARTS = 2
"""Of a training whose workers have died. It goes on from its last finished epoch."""
RAY_TUNE = {
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output prints a table even with verbose=0.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",  # A sweep resumes from its own records.
    "TUNE_MAX_PENDING_TRIALS_PG": "10000",  # Tune ends a warm actor unless its next trial is there at once.
    "TUNE_WARN_EXCESSIVE_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S": "0",
}


@contextmanager
def interrupts_go_to(searcher: SweepSearch) -> Iterator[None]:
    """The first Ctrl-C lets Tune end its actors in order. A second one interrupts at once."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    caught = [number for number in numbers if signal.getsignal(number) is signal.default_int_handler]

    def interrupt(number: int, frame: object) -> None:
        signal.signal(number, signal.default_int_handler)
        searcher.error = KeyboardInterrupt()

    for number in caught:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.default_int_handler)


@contextmanager
def quiet_tune() -> Iterator[None]:
    """A sweep says in its own words what has failed."""
    logger = logging.getLogger("ray.tune")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with environment(RAY_TUNE):
            yield
    finally:
        logger.setLevel(level)


def fit(searcher: SweepSearch, storage_path: str) -> None:
    plan, folder, channel = searcher.plan, searcher.recorder.folder, start_channel()
    inputs = Inputs(plan.spec, plan.dataset, searcher.capacity.slots, folder.storage, folder.path, channel)
    beside_driver = tune.PlacementGroupFactory([{drivers_node_resource(): 0.0001}])
    try:
        tune.Tuner(
            tune.with_resources(tune.with_parameters(EpochTrainable, inputs=inputs), beside_driver),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=storage_path,
                verbose=0,
                callbacks=[SweepCallback(searcher, channel)],
                failure_config=tune.FailureConfig(max_failures=RESTARTS),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    except (ray.exceptions.RayError, tune.TuneError) as error:
        raise SweepError(
            "Ray has lost a process that the sweep needs, perhaps because the machine ran out of memory. "
            f"The same command resumes the sweep. Ray said: {error!s:.300}"
        ) from error
    finally:
        ray.kill(channel)


def train(recorder: Recorder, own_ray: bool, progress: Progress) -> None:
    """Do what is left of the recorder's plan. `own_ray` says that Ray was started for this sweep."""
    plan, status = recorder.plan, recorder.status
    capacity = Capacity(plan.spec.resources, own_ray, progress.say)
    searcher = SweepSearch(recorder, capacity, progress)
    if searcher.next_work():
        for variant in plan.design.variants.values():
            plan.dataset.decoded(variant.settings.preprocess, progress)
        jobs = max(status.trials - status.trials_done, status.runs - status.runs_done, 1)
        progress.say(f"Starting {counted(min(jobs, capacity.count), 'slot')} of {capacity.slots}")
        scratch = tempfile.TemporaryDirectory(prefix="kneesearch-tune-", ignore_cleanup_errors=True)
        with scratch, quiet_tune(), interrupts_go_to(searcher):
            fit(searcher, scratch.name)
    if searcher.error:
        raise searcher.error
    if searcher.running or searcher.next_work():  # Tune also ends on SIGUSR1.
        raise SweepStoppedError("The sweep was interrupted.")
