"""The training function of a Ray Train worker: it trains one epoch for each request, job after job."""

import os
import sys
import time
from functools import partial
from typing import Any

import ray
import ray.train
import torch
from ray.train.collective import broadcast_from_rank_zero

from kneesearch.errors import StorageError
from kneesearch.quick_start import collect_as_usual
from kneesearch.training.data_parallel import DataParallel
from kneesearch.training.device import set_up_torch
from kneesearch.training.execute import failure, run_job
from kneesearch.training.jobs import Job, Outcome
from kneesearch.training.task import Task
from kneesearch.workers.gpu_guard import assigned_gpu, guard_gpu
from kneesearch.workers.requests import Request, WorkerSetup
from kneesearch.workers.staging import DriversDisk, Outcomes, in_scratch_folder, with_inputs_here

SECONDS_BETWEEN_REPORTS = 1


class Worker:
    def __init__(self, setup: WorkerSetup, channel: Any, slot: str):
        self.setup, self.channel, self.slot = setup, channel, slot
        set_up_torch(setup.slots.cpus)
        self.device = assigned_gpu() if setup.slots.gpus else torch.device("cpu")
        context = ray.train.get_context()
        self.parallel = DataParallel(context.get_world_rank(), context.get_world_size())
        self.beside_driver = ray.get_runtime_context().get_node_id() == setup.drivers_node
        if self.beside_driver:
            os.chdir(setup.current_folder)
        sys.path += [entry for entry in setup.import_path if entry not in sys.path]
        self._reported = time.monotonic()

    def _report(self, epochs: float, obstacle: str = "") -> None:
        if self.parallel.is_leader and time.monotonic() - self._reported > SECONDS_BETWEEN_REPORTS:
            self._reported = time.monotonic()
            if not ray.get(self.channel.report.remote(self.slot, epochs, obstacle)):
                raise InterruptedError("the sweep was stopped")

    def _run(self, job: Job, task: Task) -> Outcomes:
        start = partial(run_job, job, task, self.device, self._report, self.parallel)
        if self.device.type != "cuda":
            return start()
        may_wait = self.parallel.size == 1  # The other workers of a slot could not start the job again with this one.
        return guard_gpu(start, self.device, self.setup.slots.gpus, partial(self._report, 0) if may_wait else None)

    def _start(self, request: Request) -> Outcomes:
        setup, storage = self.setup, self.setup.storage
        try:
            if not self.beside_driver:
                request = with_inputs_here(request, DriversDisk(self.channel, setup.current_folder))
                storage = storage or DriversDisk(self.channel, setup.folder)
            if storage:
                yield from in_scratch_folder(request, self._run, setup.folder, storage, self.parallel.is_leader)
            else:
                yield from self._run(request.job, request.task)
        except StorageError as error:
            yield failure(error)

    def _exchange(self, outcome: Outcome | None) -> Request | None:
        request = None
        if self.parallel.is_leader:
            request = ray.get(self.channel.exchange.remote(self.slot, outcome, self.setup.idle_seconds))
        return broadcast_from_rank_zero(request) if self.parallel.size > 1 else request

    def serve(self) -> None:
        if self.parallel.is_leader:
            itself = ray.get_runtime_context().current_actor
            ray.get(self.channel.join.remote(self.slot, itself, ray.util.get_current_placement_group()))
        current, outcome = None, None
        while request := self._exchange(outcome):
            if (request.trial, request.job) != current or not outcome or outcome.done:
                current, outcomes = (request.trial, request.job), self._start(request)
            outcome = next(outcomes)
            collect_as_usual()
            if self.parallel.size > 1 and outcome.error and not outcome.diverged:
                # The others may be waiting for this worker's gradients, so all of them have to end.
                ray.get(self.channel.hand_in.remote(self.slot, outcome))
                raise RuntimeError(outcome.error)
