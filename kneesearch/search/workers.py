"""The slots of one sweep. They start when there is work and room for them, and end when they have been idle."""

import itertools
import logging
import sys
import tempfile
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Self

import ray

from kneesearch.errors import SweepError
from kneesearch.progress import Progress
from kneesearch.search.board import Board
from kneesearch.search.courier import Courier, DriversFolder
from kneesearch.search.folder import SweepFolder
from kneesearch.search.nodes import alive_nodes, launchable_nodes
from kneesearch.search.plan import Plan
from kneesearch.search.slots import fit_slots
from kneesearch.search.staging import Stage
from kneesearch.search.trainer import NOT_NEEDED, Briefing, SlotTrainer

FAILED_STARTS = 3
SECONDS_TO_END = 20
KILLED_FOR_MEMORY = "running low on memory"


class Workers:
    """A slot that dies is replaced, and its job resumes from its checkpoint.

    `own_ray` says that Ray was started for this sweep, and so has one node for good.
    """

    def __init__(self, plan: Plan, folder: SweepFolder, own_ray: bool, progress: Progress):
        self.folder, self.progress = folder, progress
        self._launchable = [] if own_ray else launchable_nodes()
        largest = max(
            alive_nodes(), self._launchable, key=lambda nodes: (sum(n.gpus for n in nodes), sum(n.cpus for n in nodes))
        )
        self.slots = fit_slots(plan.spec.resources, largest)
        self.room = self.slots.count(largest)
        """How many slots the cluster can hold, with the nodes that it can still launch."""
        self.name = f"kneesearch-{uuid.uuid4().hex}"
        node = ray.get_runtime_context().get_node_id()
        self.beside_driver = {"ray.io/node-id": node}
        here = {"num_cpus": 0, "label_selector": self.beside_driver}
        idle = plan.spec.resources.idle_seconds
        self.board = ray.remote(Board).options(name=self.name, max_concurrency=1_000_000, **here).remote(idle)
        self._courier = None if own_ray else ray.remote(Courier).options(max_concurrency=32, **here).remote()
        disk = self._courier and DriversFolder(self._courier, Path.cwd())
        records = folder.bucket or (self._courier and DriversFolder(self._courier, folder.path))
        stage = Stage(folder.path, records, disk, plan.starting_weights()) if records else None
        self._briefing = Briefing(self.board, self.slots, stage, node, Path.cwd(), sys.path)
        self._scratch = tempfile.TemporaryDirectory(prefix="kneesearch-ray-", ignore_cleanup_errors=True)
        self.storage = self._scratch.name
        self._numbers = itertools.count()
        self._threads: list[threading.Thread] = []
        self._most = 1
        self._may_shrink = own_ray and not self.slots.asked
        self._ceiling = sys.maxsize
        """The most slots that this machine's memory may hold, from those that it did not."""
        self._failed_starts = 0
        self._failure = ""
        self._closing = False

    def __enter__(self) -> Self:
        logging.getLogger("ray.train").setLevel(logging.CRITICAL)  # A lost slot gets one line of our own.
        return self

    def __exit__(self, *error: object) -> None:
        self._closing = True
        self.board.close.remote()
        deadline = time.monotonic() + SECONDS_TO_END
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        for actor in filter(None, (self.board, self._courier)):
            ray.kill(actor)
        self._scratch.cleanup()

    def grow(self, jobs: int) -> None:
        """Start as many slots as so many jobs can use."""
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        if self._failed_starts >= FAILED_STARTS * self._most:
            if not self._threads:
                raise SweepError(f"no worker could start: {self._failure}")
            return
        for _ in range(min(jobs, self.room) - len(self._threads)):
            self._threads.append(threading.Thread(target=self._run_slot, args=[next(self._numbers)], daemon=True))
            self._threads[-1].start()
        self._most = max(self._most, len(self._threads))

    def tend(self) -> float:
        """Call this often. Returns how much the running jobs have done, in whole trainings.

        Raises:
            SweepError: if the sweep has to stop, or no worker can start.
        """
        self.folder.heartbeat.check()
        load = ray.get(self.board.load.remote())
        fitting = max(self.slots.count(alive_nodes()), self.slots.count(self._launchable))
        self.room = max(1, min(fitting, self._ceiling))
        self.grow(load.jobs)
        self.folder.status.slots = load.slots
        return load.under_way

    def _run_slot(self, slot: int) -> None:
        cause, crowded = "", False
        try:
            SlotTrainer(self._briefing, slot, self.storage).fit()
        except Exception as error:  # Ray has many names for a process that is gone.
            lines = str(error).strip().splitlines() or [repr(error)]
            if NOT_NEEDED not in str(error):
                cause = next((line for line in lines if "memory" in line.lower()), lines[-1])[:300]
            crowded = KILLED_FOR_MEMORY in str(error)
        if self._closing:
            return
        if crowded and self._may_shrink and self.room > 1:
            self.room = self._ceiling = max(1, min(self.room, len(self._threads)) - 1)
            self.progress.say(f"Memory ran low, so the sweep goes on with {self.room} slot(s).")
        elif cause:
            self.progress.say(f"A slot was lost: {cause}")
        with suppress(ray.exceptions.RayError):  # The board is gone once the sweep has ended.
            if ray.get(self.board.ended.remote(slot, cause)):
                self._failed_starts = 0
            elif cause:
                self._failed_starts, self._failure = self._failed_starts + 1, cause
