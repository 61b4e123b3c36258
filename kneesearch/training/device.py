"""The device that a model trains on."""

from functools import cache, lru_cache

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


@cache
def needs_float16(device: torch.device) -> bool:
    """GPUs before Ampere lack bfloat16. They use float16, whose gradients need scaling."""
    return device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)


def precision(device: torch.device) -> torch.autocast:
    """Mixed precision on a GPU, float32 on the CPU."""
    half = torch.float16 if needs_float16(device) else torch.bfloat16
    return torch.autocast(device.type, half, enabled=device.type == "cuda")
