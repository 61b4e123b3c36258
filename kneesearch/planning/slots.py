"""How many trainings run at a time, and with what."""

import math
from dataclasses import dataclass

from kneesearch.errors import InputError
from kneesearch.spec.schema import Resources
from kneesearch.words import counted

MEMORY_OF_A_WORKER = 3 * 2**30


@dataclass(frozen=True)
class Node:
    cpus: float
    gpus: float
    memory: float


@dataclass(frozen=True)
class Slots:
    """A slot trains one model at a time, on `workers` workers with these CPUs and GPUs each."""

    asked: int | None
    workers: int
    cpus: int
    gpus: float

    def _workers_on(self, node: Node) -> float:
        room = min(node.cpus // self.cpus, node.gpus * int(1 / self.gpus) if self.gpus else math.inf)
        return room if self.asked else min(room, max(self.workers, node.memory / MEMORY_OF_A_WORKER)) // 1

    def count(self, nodes: list[Node]) -> int:
        """How many to run on these nodes."""
        room = int(sum(map(self._workers_on, nodes)) // self.workers)
        return min(room, self.asked or room)

    def __str__(self) -> str:
        gpus = f" and {self.gpus:g} GPU" if self.gpus else ""
        workers = f"{self.workers} workers with " if self.workers > 1 else ""
        return f"{workers}{counted(self.cpus, 'CPU')}{gpus} each"


def fit_slots(resources: Resources, nodes: list[Node]) -> Slots:
    """The slots that a spec asks for, if they fit these nodes.

    A worker's threads do not depend on the number of slots, because results on a CPU depend on the threads.
    """
    needed = (resources.slots or 1) * resources.workers
    cpus, gpus = sum(node.cpus for node in nodes), sum(node.gpus for node in nodes)
    each = resources.gpus
    if each is None:  # Slots share the GPUs if there are more of them. Ray counts in ten-thousandths.
        each = 10_000 // math.ceil(needed / gpus) / 10_000 if gpus else 0
    if each > 1 or (each and needed > gpus * int(1 / each)):
        raise InputError(
            f"resources.gpus: the spec asks for {counted(needed, 'worker')} with {counted(each, 'GPU')} each, but "
            f"{counted(gpus, 'GPU')} can be used, and at most one by a worker. "
            "Lower resources.gpus or resources.slots; "
            "resources.workers spreads a run over several GPUs."
        )
    if resources.workers > 1 and 0 < each < 1:
        raise InputError(
            f"resources.workers: each of a run's workers needs a whole GPU, but would get {each:g}. "
            "Lower resources.workers or resources.slots, or set resources.gpus to 1 or 0."
        )
    slots = Slots(resources.slots, resources.workers, resources.cpus or 1, each)
    if slots.count(nodes) < (resources.slots or 1):
        raise InputError(
            f"resources: the spec asks for {counted(needed, 'worker')} with {counted(slots.cpus, 'CPU')} each, which "
            f"do not fit the {counted(cpus, 'CPU')} of {counted(len(nodes), 'node')}. "
            "Lower resources.cpus or resources.slots."
        )
    return slots
