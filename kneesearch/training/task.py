"""The data of one training, and the device that holds it."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Task:
    """A decoded image cache, and which of its rows to train, validate and test on."""

    images: str
    """A .npy file of (images, height, width) bytes."""
    labels: np.ndarray
    classes: tuple[str, ...]
    ordered: bool
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray

    def for_tuning(self) -> "Task":
        """The same task with no test rows and no test labels."""
        labels = self.labels.copy()
        labels[self.test] = -1
        return replace(self, labels=labels, test=self.test[:0])


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@lru_cache(maxsize=2)
def resident(path: str, device: torch.device) -> Tensor:
    """The image cache as a tensor. On the CPU, all workers of a node map the same pages."""
    return torch.from_numpy(np.load(path, mmap_mode="c")).to(device)


def precision(device: torch.device) -> torch.autocast:
    """bfloat16 on GPUs that have it, which needs no loss scaling; float32 elsewhere."""
    fast = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled=fast)
