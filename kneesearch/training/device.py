"""The device that a model trains on."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from kneesearch.spec.settings import Train


def find_device(gpu: bool) -> torch.device:
    return torch.device("cuda", 0) if gpu and torch.cuda.is_available() else torch.device("cpu")


def take_device(threads: int, gpu: bool) -> torch.device:
    """Set up this process for training, on a GPU if it may and can."""
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # Weights that decay towards zero would otherwise slow a CPU down.
    torch.backends.cudnn.benchmark = True
    return find_device(gpu)


@lru_cache(maxsize=2)
def resident(path: str, device: torch.device) -> Tensor:
    """The image cache as a tensor. On the CPU, all workers of a node map the same pages."""
    return torch.from_numpy(np.load(path, mmap_mode="c")).to(device)


def training_dtype(model: nn.Module, train: Train) -> torch.dtype:
    """GPUs before Ampere lack bfloat16. They use float16, whose gradients need scaling."""
    if train.precision == "float32":
        return torch.float32
    if next(model.parameters()).is_cuda:
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    native = torch.cpu.get_capabilities().get("avx512_bf16") if hasattr(torch.cpu, "get_capabilities") else False
    return torch.bfloat16 if native and getattr(model, "matrix_bound", False) else torch.float32


def precision(device: torch.device, dtype: torch.dtype) -> AbstractContextManager:
    return nullcontext() if dtype == torch.float32 else torch.autocast(device.type, dtype)


class LinearByOneDNN(TorchFunctionMode):
    """PyTorch gives float32 products to MKL, which runs at half of oneDNN's speed on AMD cores.

    oneDNN does the same product as a 1 x 1 convolution over a batch of 16. It is slow to start, so it gets only the
    layers that run on many positions of an image.
    """

    def __torch_function__(self, function: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is F.linear and not kwargs and len(args) == 3:
            x, weight, bias = args
            if x.ndim > 2 and x.dtype == torch.float32 and weight.ndim == 2 and weight.numel() >= 2**13:
                maps = x.reshape(math.gcd(x.shape[:-1].numel(), 16), -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
                return F.conv2d(maps, weight[..., None, None], bias).permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)
        return function(*args, **kwargs or {})


@contextmanager
def scoring(device: torch.device) -> Iterator[None]:
    """For running a model without gradients."""
    has_both = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
    with torch.no_grad(), LinearByOneDNN() if device.type == "cpu" and has_both else nullcontext():
        yield
