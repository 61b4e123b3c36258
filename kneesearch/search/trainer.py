"""One slot as a long-lived Ray trainer, whose training function serves the board.

A new trainer for each trial would cost about 20 s.
"""

import asyncio
import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import ray
import ray.train
from ray.train.v2._internal.execution.controller import TrainController
from ray.train.v2._internal.execution.scaling_policy import FixedScalingPolicy
from ray.train.v2._internal.execution.worker_group import WorkerGroup
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from kneesearch.machine import ALLOCATOR
from kneesearch.search.slots import Slots
from kneesearch.search.staging import Stage
from kneesearch.storage.s3 import Bucket

NOT_NEEDED = "the slot is no longer needed"


@dataclass(frozen=True)
class Briefing:
    """What the driver tells a slot's workers."""

    board: Any
    slots: Slots
    stage: Stage | None
    """For a worker that cannot write into the sweep folder itself."""
    drivers_node: str
    working_folder: Path
    import_path: list[str]


def serve(config: dict[str, Any]) -> None:
    from kneesearch.search.serving import Server

    briefing: Briefing = config["briefing"]
    stage = briefing.stage
    if ray.get_runtime_context().get_node_id() == briefing.drivers_node:
        os.chdir(briefing.working_folder)
        stage = replace(stage, inputs=None) if stage and isinstance(stage.records, Bucket) else None
    sys.path += [entry for entry in briefing.import_path if entry not in sys.path]
    Server(briefing.board, config["slot"], briefing.slots.cpus, briefing.slots.gpus > 0, stage).serve()


class WhileNeeded(FixedScalingPolicy):
    """Wait for a node only while there is work for it.

    The waiting placement group is what asks the autoscaler for one. Ray's own policy also files a request with
    an actor that outlives the sweep, and that keeps the nodes up for minutes after a driver has died.
    """

    def __init__(self, scaling: ray.train.ScalingConfig, board: Any):
        super().__init__(scaling)
        self.board = board

    def after_controller_start(self, context: Any) -> None:
        pass

    def _maybe_send_resource_request(self) -> None:
        pass

    def before_controller_execute_resize_decision(self, decision: Any) -> None:
        if not ray.get(self.board.needs_slots.remote()):
            raise InterruptedError(NOT_NEEDED)


class SlotGroup(WorkerGroup):
    def _start_impl(self, builder: Any) -> None:
        """A lone worker has no one to synchronise with, so the actor for that is ended before it has loaded."""
        keep = builder.with_sync_actor
        if self._worker_group_context.num_workers == 1:
            builder.with_sync_actor = lambda actor: (keep(actor), ray.kill(actor))
        super()._start_impl(builder)

    def _init_train_context_on_workers(self, workers: Any, sync_actor: Any, arguments: dict[str, list[Any]]) -> None:
        """Without a handle on the controller, which is no actor here. Only `ray.train.report` would need it."""
        shared = {
            "train_run_context": self._train_run_context,
            "synchronization_actor": sync_actor,
            "storage_context": self._storage_context,
            "worker_callbacks": self._worker_callbacks_to_propagate,
            "controller_actor": None,
        }
        own = [{name: values[index] for name, values in arguments.items()} for index in range(len(workers))]
        ray.get(
            [
                worker.actor.init_train_context.remote(distributed_context=worker.distributed_context, **shared, **its)
                for worker, its in zip(workers, own, strict=True)
            ]
        )


class ThreadController(TrainController):
    """Runs in a thread of the driver. As an actor, each slot's would take 200 MB and seconds of imports."""

    worker_group_cls = SlotGroup


class SlotTrainer(DataParallelTrainer):
    def __init__(self, briefing: Briefing, slot: int, storage: str):
        slots = briefing.slots
        super().__init__(
            serve,
            train_loop_config={"briefing": briefing, "slot": slot},
            scaling_config=ray.train.ScalingConfig(
                num_workers=slots.workers,
                use_gpu=slots.gpus > 0,
                resources_per_worker={"CPU": slots.cpus} | ({"GPU": slots.gpus} if slots.gpus else {}),
            ),
            run_config=ray.train.RunConfig(
                name=f"slot-{slot}",
                storage_path=storage,
                worker_runtime_env={"env_vars": ALLOCATOR | {"OMP_NUM_THREADS": str(slots.cpus)}},
            ),
        )
        self.board = briefing.board

    def _create_default_callbacks(self) -> list[Any]:
        """Without two that each start a process for every slot. The first also fails with no dashboard."""
        unused = ("PlacementGroupCleanerCallback", "DatasetsCallback")
        callbacks = super()._create_default_callbacks()
        return [callback for callback in callbacks if type(callback).__name__ not in unused]

    def _initialize_and_run_controller(self, **parts: Any) -> Any:
        controller = ThreadController(**parts | {"scaling_policy": WhileNeeded(self.scaling_config, self.board)})
        asyncio.run(controller.run())
        return controller.get_result()
