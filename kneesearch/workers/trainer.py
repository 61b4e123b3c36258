"""One slot: a trainer of Ray Train that stays up from one training to the next."""

import os
import threading
import uuid
from collections.abc import Callable, Iterator
from typing import Any

import ray
import ray.train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from kneesearch.machine import ALLOCATOR
from kneesearch.planning.slots import Slots
from kneesearch.training.jobs import Outcome
from kneesearch.workers.requests import NoUsableGpuError, Request, WorkerLostError, WorkerSetup, WorkerStartError

SECONDS_TO_END = 20
RAY_TRAIN = {
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
    "RAY_TRAIN_METRICS_ENABLED": "0",
    "RAY_TRAIN_ENABLE_STATE_TRACKING": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
}


def trainer_for(slots: Slots) -> Callable[..., DataParallelTrainer]:
    """One worker on a CPU needs no process group. With the base class, two of its slot's processes load no torch."""
    if slots.workers == 1 and not slots.gpus:
        return DataParallelTrainer
    from kneesearch.workers.torch_trainer import torch_trainer

    return torch_trainer(slots)


def train_function(config: dict[str, Any]) -> None:
    from kneesearch.workers.worker import Worker  # Only workers need the models.

    Worker(**config).serve()


def causes(error: BaseException) -> Iterator[BaseException]:
    """An error of Ray Train, and those that it wraps."""
    yield error
    wrapped = [*getattr(error, "worker_failures", {}).values(), error.__cause__]
    for each in filter(None, [*wrapped, getattr(error, "health_check_failure", None)]):
        yield from causes(each)


class WarmTrainer:
    """Its workers start at once, end after `idle_seconds` without a request, and start again with the next."""

    def __init__(self, setup: WorkerSetup, channel: Any, scratch: str):
        os.environ.update(RAY_TRAIN)  # This process is the trainable's own.
        self.setup, self.channel, self.scratch = setup, channel, scratch
        self._start()

    def _start(self) -> None:
        self._slot, self._error = uuid.uuid4().hex, list[Exception]()
        self._thread = threading.Thread(target=self._fit, args=[self._slot, self._error], daemon=True)
        self._thread.start()

    def _fit(self, slot: str, errors: list[Exception]) -> None:
        slots = self.setup.slots
        try:
            trainer_for(slots)(
                train_function,
                train_loop_config={"setup": self.setup, "channel": self.channel, "slot": slot},
                scaling_config=ray.train.ScalingConfig(
                    num_workers=slots.workers,
                    use_gpu=slots.gpus > 0,
                    resources_per_worker={"CPU": slots.cpus} | ({"GPU": slots.gpus} if slots.gpus else {}),
                ),
                run_config=ray.train.RunConfig(
                    name=slot,
                    storage_path=self.scratch,
                    worker_runtime_env={"env_vars": ALLOCATOR | {"OMP_NUM_THREADS": str(slots.cpus)}},
                ),
            ).fit()
        except Exception as error:  # Ray has many names for a process that is gone.
            errors.append(error)
        self.channel.end.remote(slot)

    def run_epoch(self, request: Request) -> Outcome:
        """Raises a `WorkerLostError` if the workers die, so that Tune tries the trial again on new ones."""
        while (outcome := ray.get(self.channel.run_epoch.remote(self._slot, request))) is None:
            if ray.get(self.channel.is_closed.remote()):
                return Outcome(error="the sweep was stopped")
            had_started = self.stop()
            errors = [each for error in self._error for each in causes(error)]
            self._error.clear()
            if any(isinstance(error, ray.exceptions.OutOfMemoryError) for error in errors):
                return Outcome(error="Ray ended its worker, because the machine ran low on memory", cause="memory")
            if no_gpu := next((error for error in errors if isinstance(error, NoUsableGpuError)), None):
                raise WorkerStartError(str(getattr(no_gpu, "cause", no_gpu)))
            if errors:
                kind = WorkerLostError if had_started else WorkerStartError
                raise kind((str(errors[-1]).strip().splitlines() or [repr(errors[-1])])[-1][:300])
            self._start()
        if self.setup.slots.workers > 1 and outcome.error and outcome.cause == "job" and not outcome.diverged:
            raise WorkerLostError(outcome.error)  # A worker cannot tell its own fault from the loss of a partner.
        return outcome

    def stop(self) -> bool:
        """Returns whether its workers had started."""
        had_started = ray.get(self.channel.end.remote(self._slot))
        self._thread.join(SECONDS_TO_END)
        return had_started
