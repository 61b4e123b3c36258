"""What a model costs to train and to use."""

import statistics
import time

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode


def flops(model: nn.Module, image: Tensor) -> int:
    """Of one image, at two for each multiply-add. Fused kernels hide theirs from the counter, so they are off."""
    with (
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        torch.backends.cudnn.flags(enabled=False),
        sdpa_kernel(SDPBackend.MATH),
        FlopCounterMode(display=False) as counter,
    ):
        model(image)
    return counter.get_total_flops()


@torch.no_grad()
def latency(model: nn.Module, image: Tensor) -> float:
    """The median seconds to answer for one image."""
    times = []
    for _ in range(5):
        started = time.perf_counter()
        model(image).cpu()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def held_for_backward(model: nn.Module, batch: Tensor) -> int:
    """The bytes of weights and activations that a forward pass keeps for its backward pass."""
    held = {weight.untyped_storage().data_ptr(): weight.nbytes for weight in model.parameters()}

    def note(tensor: Tensor) -> Tensor:
        held[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        model(batch)
    return sum(held.values())


def measure_costs(model: nn.Module, batch: Tensor) -> dict[str, float]:
    """`peak_mb` counts the tensors at a float32 training step's fullest: also gradients and Adam's two moments.

    A warm worker keeps its freed memory, so its resident size would tell of its largest model, not this one.
    """
    model.eval()
    weights = list(model.parameters())
    two, six = (held_for_backward(model, batch[:1].repeat(images, 1, 1, 1)) for images in (2, 6))
    held = two + (six - two) * (len(batch) - 2) / 4  # Each image adds the same; a whole batch may take gigabytes.
    return {
        "parameters": sum(weight.numel() for weight in weights),
        "flops": flops(model, batch[:1]),
        "peak_mb": (held + 3 * sum(weight.nbytes for weight in weights)) / 1e6,
        "latency_ms": 1000 * latency(model, batch[:1]),
    }
