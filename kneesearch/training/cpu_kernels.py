"""Faster ways to the same float32 products on a CPU, for any model. Their results differ only by rounding."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

# Winograd's F(4, 3), as in Lavin and Gray (2016), "Fast algorithms for convolutional neural networks".
TILE, PATCH = 4, 6
FROM_PATCH = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
FROM_KERNEL = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]
KERNEL_DIVISOR = 24
TO_TILE = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
FEWEST_CHANNELS, FEWEST_TILES = 64, 128
"""With fewer, transforming the maps or the weights costs as much as is saved."""
ONEDNN_BATCH, FEWEST_POSITIONS = 16, 2**15
"""In a smaller batch, PyTorch does a 1 x 1 convolution itself. On so many positions, that is slower than oneDNN."""


@cache
def transforms() -> tuple[Tensor, ...]:
    """Of patches, kernels and tiles. Each works on the rows and the columns at once."""
    sides = torch.tensor(FROM_PATCH), torch.tensor(FROM_KERNEL).double() / KERNEL_DIVISOR, torch.tensor(TO_TILE)
    return tuple(torch.kron(side, side).float() for side in sides)


@lru_cache(maxsize=32)
def patch_positions(images: int, rows: int, columns: int) -> Tensor:
    """In padded maps of this size: the first position of every tile's patch, then the second, and so on."""
    positions = torch.arange(images * rows * columns).view(images, rows, columns)
    return positions.unfold(1, PATCH, TILE).unfold(2, PATCH, TILE).permute(3, 4, 0, 1, 2).flatten()


def winograd_convolution(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """A 3 x 3 convolution with a padding of 1, by a quarter of the multiplications."""
    images, channels, rows, columns = x.shape
    from_patch, from_kernel, to_tile = transforms()
    padded = F.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 1 + -columns % TILE, 1, 1 + -rows % TILE))
    patches = padded.flatten(0, 2).index_select(0, patch_positions(*padded.shape[:3]))
    patches = (from_patch @ patches.view(PATCH**2, -1)).view(PATCH**2, -1, channels)
    kernels = (from_kernel @ weight.permute(2, 3, 1, 0).reshape(9, -1)).view(PATCH**2, channels, -1)
    tiles = to_tile @ (patches @ kernels).flatten(1)
    tiles = tiles.view(TILE, TILE, images, math.ceil(rows / TILE), -1, len(weight))
    maps = tiles.permute(2, 3, 0, 4, 1, 5).reshape(images, tiles.shape[3] * TILE, -1, len(weight))[:, :rows, :columns]
    return (maps.contiguous() if bias is None else maps + bias).permute(0, 3, 1, 2)


def linear_by_convolution(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """PyTorch gives a linear layer to MKL, and this convolution to oneDNN."""
    maps = x.reshape(math.gcd(x.shape[:-1].numel(), ONEDNN_BATCH), -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
    return F.conv2d(maps, weight[..., None, None], bias).permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


def cpu_has(instructions: str) -> bool:
    """Older versions of torch cannot tell."""
    return hasattr(torch.cpu, "get_capabilities") and bool(torch.cpu.get_capabilities().get(instructions))


@cache
def onednn_is_faster() -> bool:
    """MKL leaves AVX-512 unused on AMD's cores, so there it has half of oneDNN's speed. Only AMD's have SSE4a.

    This goes by the processor and not by a stopwatch, so that a training repeats to the last digit on a busy machine.
    """
    return cpu_has("avx512_f") and cpu_has("sse4a") and torch.backends.mkldnn.is_available()


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """oneDNN is slow to start, so it gets only the layers that run on many positions of an image."""
    is_large = x.ndim > 2 and weight.ndim == 2 and weight.numel() >= 2**13
    return (linear_by_convolution if is_large and onednn_is_faster() else F.linear)(x, weight, bias)


def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any = (1, 1),
    padding: Any = (0, 0),
    dilation: Any = (1, 1),
    groups: int = 1,
) -> Tensor:
    if x.ndim == 4 and (stride, dilation, groups) == ((1, 1), (1, 1), 1):
        kernel, (images, _, rows, columns) = weight.shape[2:], x.shape
        tiles, positions = images * (rows // TILE) * (columns // TILE), images * rows * columns
        if (kernel, padding) == ((3, 3), (1, 1)) and min(weight.shape[:2]) >= FEWEST_CHANNELS and tiles >= FEWEST_TILES:
            return winograd_convolution(x, weight, bias)
        if (kernel, padding) == ((1, 1), (0, 0)) and images < ONEDNN_BATCH and positions >= FEWEST_POSITIONS:
            return linear_by_convolution(x.permute(0, 2, 3, 1), weight.flatten(1), bias).permute(0, 3, 1, 2)
    return F.conv2d(x, weight, bias, stride, padding, dilation, groups)


class FasterProducts(TorchFunctionMode):
    def __torch_function__(self, function: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in (F.linear, F.conv2d) and len(args) >= 3 and not kwargs and args[0].dtype == torch.float32:
            return (linear if function is F.linear else convolution)(*args)
        return function(*args, **kwargs or {})


def faster_products(device: torch.device) -> AbstractContextManager:
    """For a forward pass in float32. Its backward pass is faster too, wherever that runs."""
    return FasterProducts() if device.type == "cpu" else nullcontext()
