"""How many trainings run at a time, and with what."""

import math
from dataclasses import dataclass

import psutil

from kneesearch.errors import InputError
from kneesearch.spec.schema import Resources

MEMORY_OF_A_SLOT = 3 * 2**30


@dataclass(frozen=True)
class Slots:
    count: int
    cpus: int
    gpus: float


def fit_slots(resources: Resources, cpus: float, gpus: float, jobs: int) -> Slots:
    """The slots for so many jobs on so many CPUs and GPUs.

    A slot's threads do not depend on the number of slots, because results on a CPU depend on the threads.
    """
    asked = resources.slots or 1
    each = resources.gpus
    if each is None:  # Slots share the GPUs if there are more of them. Ray counts in ten-thousandths.
        each = 10_000 // math.ceil(asked / gpus) / 10_000 if gpus else 0
    if each > 1 or (each and asked > gpus * int(1 / each)):
        raise InputError(
            f"resources.gpus: {asked} slot(s) with {each:g} GPU(s) each were asked for, but there are {gpus:g} "
            "GPU(s), and a slot can use one at most. Lower resources.gpus or resources.slots."
        )
    if asked * resources.cpus > cpus:
        raise InputError(
            f"resources: {asked} slot(s) with {resources.cpus} CPU(s) each were asked for, but there are "
            f"{cpus:g} CPU(s). Lower resources.cpus or resources.slots."
        )
    room = int(min(cpus // resources.cpus, gpus * int(1 / each) if each else cpus))
    count = resources.slots or min(room, max(1, psutil.virtual_memory().total // MEMORY_OF_A_SLOT))
    return Slots(min(count, jobs), resources.cpus, each)
