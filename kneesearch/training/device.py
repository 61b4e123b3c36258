"""The device that a model trains on."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from kneesearch.spec.settings import Train
from kneesearch.training.cpu_kernels import cpu_has, faster_products
from kneesearch.training.gpus import find_gpus

SHARE_FOR_IMAGES = 1 / 8
"""Of a GPU's free memory. The rest is for the training, and for other slots on the same GPU."""


def find_device(gpu: bool) -> torch.device:
    """The first GPU that torch can run on, if one is wanted, or else the CPU."""
    usable = find_gpus().usable if gpu else []
    return torch.device("cuda", usable[0].index) if usable else torch.device("cpu")


def set_up_torch(threads: int | None) -> None:
    torch.set_num_threads(threads or 1)
    torch.set_flush_denormal(True)  # Weights that decay towards zero would otherwise slow a CPU down.
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False  # Left on, float32 would keep only 10 bits of each factor.


def take_device(threads: int | None, gpu: bool) -> torch.device:
    """Set up this process for training, on a GPU if it may and can."""
    set_up_torch(threads)
    return find_device(gpu)


@dataclass(frozen=True)
class Images:
    """An image cache, whose rows are handed out on the device that works on them."""

    pixels: Tensor
    """(images, height, width) bytes, on that device if they fit there, and otherwise on the host."""
    device: torch.device

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[2]

    def __getitem__(self, rows: Tensor | np.ndarray) -> Tensor:
        return self.pixels[rows if isinstance(rows, Tensor) else torch.tensor(rows)].to(self.device, non_blocking=True)


@lru_cache(maxsize=2)
def resident(path: str, device: torch.device) -> Images:
    """On the host, all workers of a node map the same pages."""
    pixels = torch.from_numpy(np.load(path, mmap_mode="c"))
    if device.type == "cuda" and pixels.nbytes <= SHARE_FOR_IMAGES * torch.cuda.mem_get_info(device)[0]:
        pixels = pixels.to(device)
    return Images(pixels, device)


def training_dtype(model: nn.Module, train: Train) -> torch.dtype:
    """GPUs before Ampere lack bfloat16. They use float16, whose gradients need scaling."""
    if train.precision == "float32":
        return torch.float32
    if next(model.parameters()).is_cuda:
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if cpu_has("avx512_bf16") and getattr(model, "matrix_bound", False) else torch.float32


def precision(device: torch.device, dtype: torch.dtype) -> AbstractContextManager:
    return faster_products(device) if dtype == torch.float32 else torch.autocast(device.type, dtype)


@contextmanager
def scoring(device: torch.device) -> Iterator[None]:
    """For running a model without gradients, in full float32."""
    cudnn, kernels = torch.backends.cudnn, faster_products(device)
    if device.type == "cuda":
        kernels = cudnn.flags(enabled=True, benchmark=cudnn.benchmark, allow_tf32=False)
    with torch.no_grad(), kernels:
        yield
