"""The device that a model trains on."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor


def take_device(threads: int, gpu: bool) -> torch.device:
    """Set up this process for training, on a GPU if it may and can."""
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # Weights that decay towards zero would otherwise slow a CPU down.
    if not (gpu and torch.cuda.is_available()):
        return torch.device("cpu")
    torch.backends.cudnn.benchmark = True
    return torch.device("cuda", 0)


@lru_cache(maxsize=2)
def resident(path: str, device: torch.device) -> Tensor:
    """The image cache as a tensor. On the CPU, all workers of a node map the same pages."""
    return torch.from_numpy(np.load(path, mmap_mode="c")).to(device)


def precision(device: torch.device) -> torch.autocast:
    """bfloat16 on GPUs that have it, which needs no loss scaling; float32 elsewhere."""
    fast = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled=fast)
