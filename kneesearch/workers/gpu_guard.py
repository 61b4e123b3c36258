"""Keeping a GPU's faults from being blamed on the job that met them."""

import gc
import time
from collections.abc import Callable
from contextlib import closing

import torch
from ray.train.torch import get_device

from kneesearch.errors import first_line
from kneesearch.machine import machine_name
from kneesearch.training.gpus import find_gpus, try_gpu
from kneesearch.training.jobs import Outcome
from kneesearch.workers.requests import NoUsableGpuError, WorkerLostError
from kneesearch.workers.staging import Outcomes

ENOUGH = 0.75
"""A job that runs out of memory is to blame if it could have had this much of its slot's share of the GPU."""
SECONDS_TO_WAIT = 600
SECONDS_BETWEEN_LOOKS = 2


def assigned_gpu() -> torch.device:
    """The one that Ray Train has given this worker. The workers of one slot see each other's too."""
    device = get_device()
    try:
        try_gpu(device.index)
    except (RuntimeError, AssertionError) as error:  # A build for CPUs raises the second.
        reasons = " ".join(find_gpus().passed_over) or first_line(error)
        raise NoUsableGpuError(f"Ray gave a worker on {machine_name()} a GPU that it cannot use. {reasons}") from None
    return device


def times_out_of_memory(device: torch.device) -> int:
    return torch.cuda.memory_stats(device).get("num_ooms", 0)


def crowding(device: torch.device, share: float) -> str:
    """Says so if other programs leave this slot too little of the GPU's memory, and is empty otherwise."""
    free, total = torch.cuda.mem_get_info(device)
    others = total - free - torch.cuda.memory_reserved(device)
    if total - others >= ENOUGH * share * total:
        return ""
    return f"other programs hold {others / 1e9:.1f} GB of its GPU's {total / 1e9:.1f} GB of memory"


def was_gpus_fault(device: torch.device, share: float, ran_out: bool) -> bool:
    """After a failure: whether the cause was a neighbour's memory. Raises if the GPU no longer works at all."""
    try:
        gc.collect()
        torch.cuda.empty_cache()
        if ran_out and crowding(device, share):
            return True
        try_gpu(device.index)
    except RuntimeError as error:  # After some errors, CUDA refuses all further work in the process.
        raise WorkerLostError(f"the GPU stopped working ({first_line(error)})") from None
    return False


def wait_for_memory(device: torch.device, share: float, on_wait: Callable[[str], None] | None) -> None:
    deadline = time.monotonic() + SECONDS_TO_WAIT
    while obstacle := crowding(device, share):
        if not on_wait or time.monotonic() > deadline:
            raise NoUsableGpuError(
                f"a training ran out of memory, and {obstacle}. Run the same command again when the GPU is free, "
                "choose another GPU with CUDA_VISIBLE_DEVICES, or lower train.batch_size."
            )
        on_wait(obstacle)
        time.sleep(SECONDS_BETWEEN_LOOKS)


def guard_gpu(
    start: Callable[[], Outcomes], device: torch.device, share: float, on_wait: Callable[[str], None] | None
) -> Outcomes:
    """A job's outcomes, without the failures that are the GPU's.

    If the GPU has stopped working, this raises, so that the worker is replaced and the job goes on in the new one.
    If a neighbour has taken the memory, it waits for that, and then goes on from the job's last epoch.
    """
    while True:
        before = times_out_of_memory(device)
        with closing(start()) as outcomes:
            while not (outcome := next(outcomes)).done:
                before = times_out_of_memory(device)  # cuDNN's search for a kernel may run out and then go on.
                yield outcome
        if not (outcome.error and was_gpus_fault(device, share, times_out_of_memory(device) > before)):
            torch.cuda.empty_cache()  # A warm worker would keep its largest job's memory from the other slots.
            yield outcome
            return
        try:
            wait_for_memory(device, share, on_wait)
        except InterruptedError as stopped:
            yield Outcome(error=str(stopped))
            return
