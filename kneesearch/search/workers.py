"""Ray Train workers that start once and then take job after job.

A new trainer for each trial costs about 20 s. Here each slot is one long-lived trainer whose training function
serves the board, through tuning and final runs alike. A slot has one worker, so it needs no torch process
group, whose store would listen on every network interface.
"""

import itertools
import logging
import os
import sys
import tempfile
import threading
import time
import uuid
from pathlib import Path
from typing import Any, Self

import ray
import ray.train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from kneesearch.errors import SweepError
from kneesearch.machine import ALLOCATOR
from kneesearch.search.board import Board
from kneesearch.search.slots import Slots

FAILED_STARTS = 3


def node_resources() -> tuple[float, float]:
    """The CPUs and GPUs of the driver's node."""
    here = ray.get_runtime_context().get_node_id()
    resources = next(node["Resources"] for node in ray.nodes() if node["NodeID"] == here)
    return resources.get("CPU", 0), resources.get("GPU", 0)


def serve(config: dict[str, Any]) -> None:
    """The training function of every worker."""
    from kneesearch.training.device import take_device  # Workers alone load torch.
    from kneesearch.training.execute import execute

    os.chdir(config["folder"])
    sys.path += [entry for entry in config["path"] if entry not in sys.path]
    board, worker = config["board"], config["worker"]
    device = take_device(config["slots"].cpus, config["slots"].gpus > 0)
    reported = 0.0

    def on_progress(epochs: float) -> None:
        nonlocal reported
        if time.monotonic() - reported > 1:
            reported = time.monotonic()
            if not ray.get(board.report.remote(worker, epochs)):
                raise InterruptedError("the sweep was stopped")

    outcome = None
    while job := ray.get(board.exchange.remote(worker, outcome)):
        outcome = execute(job, device, on_progress)


class SlotTrainer(DataParallelTrainer):
    def _create_default_callbacks(self) -> list[Any]:
        """Without two that each start a process for every slot. The first also fails with no dashboard."""
        unused = ("PlacementGroupCleanerCallback", "DatasetsCallback")
        callbacks = super()._create_default_callbacks()
        return [callback for callback in callbacks if type(callback).__name__ not in unused]


class Workers:
    """The slots of one sweep. A worker that dies is replaced, and its job resumes from its checkpoint."""

    def __init__(self, slots: Slots):
        self.slots = slots
        self.name = f"kneesearch-{uuid.uuid4().hex}"
        # Workers read the image cache and write records on this node's disk.
        self._here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        self.board = (
            ray.remote(Board)
            .options(name=self.name, num_cpus=0, max_concurrency=1_000_000, label_selector=self._here)
            .remote()
        )
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.storage = self._scratch.name
        self._numbers = itertools.count()
        self._closing = False
        self._failure = ""
        self._threads = [threading.Thread(target=self._keep_slot, daemon=True) for _ in range(slots.count)]

    def __enter__(self) -> Self:
        logging.getLogger("ray.train").setLevel(logging.ERROR)
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._closing = True
        self.board.close.remote()
        deadline = time.monotonic() + 10
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        ray.kill(self.board)
        self._scratch.cleanup()

    def under_way(self) -> float:
        """How much the running jobs have done, in whole trainings. Raises if no worker can start."""
        if not any(thread.is_alive() for thread in self._threads):
            raise SweepError(f"no worker could start: {self._failure}")
        return ray.get(self.board.under_way.remote())

    def _trainer(self, worker: int) -> DataParallelTrainer:
        slots = self.slots
        config = {
            "board": self.board,
            "worker": worker,
            "slots": slots,
            "path": sys.path,
            "folder": Path.cwd(),
        }
        return SlotTrainer(
            serve,
            train_loop_config=config,
            scaling_config=ray.train.ScalingConfig(
                use_gpu=slots.gpus > 0,
                resources_per_worker={"CPU": slots.cpus} | ({"GPU": slots.gpus} if slots.gpus else {}),
                label_selector=self._here,
            ),
            run_config=ray.train.RunConfig(
                name=f"worker-{worker}",
                storage_path=self.storage,
                worker_runtime_env={"env_vars": ALLOCATOR | {"OMP_NUM_THREADS": str(slots.cpus)}},
            ),
        )

    def _keep_slot(self) -> None:
        failed_starts = 0
        while not self._closing and failed_starts < FAILED_STARTS:
            worker = next(self._numbers)
            try:
                self._trainer(worker).fit()
            except Exception as error:  # Ray has many names for a process that is gone.
                if self._closing:
                    return
                lines = str(error).strip().splitlines() or [repr(error)]
                self._failure = next((line for line in lines if "memory" in line.lower()), lines[-1])[:300]
                had_started = ray.get(self.board.lost.remote(worker, self._failure))
                failed_starts = 0 if had_started else failed_starts + 1
