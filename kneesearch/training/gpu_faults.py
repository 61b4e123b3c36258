"""After a job has failed on a GPU: telling the GPU's faults from the job's own."""

import gc

import torch

from kneesearch.training.gpus import first_line, try_gpu

ENOUGH = 0.75
"""A job that ran out of memory is to blame if it could have had this much of its slot's share of the GPU."""


def times_out_of_memory(device: torch.device) -> int:
    return torch.cuda.memory_stats(device).get("num_ooms", 0) if device.type == "cuda" else 0


def release_memory(device: torch.device) -> None:
    """A warm worker would otherwise keep its largest job's memory from the other users of the GPU."""
    if device.type == "cuda":
        gc.collect()
        torch.cuda.empty_cache()


def gpu_fault(device: torch.device, share: float, ran_out_of_memory: bool) -> str | None:
    """What is wrong with the GPU, if anything is. After some errors, CUDA refuses all further work in a process."""
    if device.type != "cuda":
        return None
    try:
        release_memory(device)
        try_gpu(device.index)
        free, total = torch.cuda.mem_get_info(device)
    except RuntimeError as error:
        return f"the GPU has stopped working ({first_line(error)})"
    others = total - free - torch.cuda.memory_reserved(device)
    if ran_out_of_memory and total - others < ENOUGH * share * total:
        return f"other programs hold {others / 1e9:.1f} GB of the GPU's {total / 1e9:.1f} GB of memory"
    return None
