"""Replaying a training step as a CUDA graph. Without one, a GPU mostly waits for Python to launch small kernels."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

STEPS_BEFORE_CAPTURE = 2
"""They let cuDNN choose its kernels, and the optimiser make its state."""


@cache
def side_stream(device: torch.device) -> torch.cuda.Stream:
    """A capture cannot use the default stream. All share this one, since cuBLAS keeps a workspace for each."""
    return torch.cuda.Stream(device)


class GraphedStep:
    """Runs its first steps as usual, captures the next, and replays that for each batch of the same size.

    Only tensors reach a replay. Whatever else changes from step to step has to be a tensor that is updated in place.
    """

    def __init__(self, optimizer: torch.optim.Optimizer, device: torch.device):
        self.optimizer, self.stream = optimizer, side_stream(device)
        self.graph = torch.cuda.CUDAGraph()
        self.inputs: list[Tensor] = []
        self.steps = 0

    def run(self, step: Callable[..., Tensor], *batch: Tensor) -> Tensor:
        """The result is valid until the next step."""
        self.inputs = self.inputs or [each.clone() for each in batch]
        if len(batch[0]) != len(self.inputs[0]):
            return step(*batch)
        for own, given in zip(self.inputs, batch, strict=True):
            own.copy_(given)
        self.steps += 1
        if self.steps <= STEPS_BEFORE_CAPTURE:
            return self._warm_up(step)
        if self.steps == STEPS_BEFORE_CAPTURE + 1:
            self._capture(step)
        self.graph.replay()
        return self.result

    def _warm_up(self, step: Callable[..., Tensor]) -> Tensor:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            self.result = step(*self.inputs)
        torch.cuda.current_stream().wait_stream(self.stream)
        return self.result

    def _capture(self, step: Callable[..., Tensor]) -> None:
        """Adam refuses a capture without `capturable`, and warns of each other step with it."""
        for group in self.optimizer.param_groups:
            group["capturable"] = True
        with torch.cuda.graph(self.graph, stream=self.stream):
            self.result = step(*self.inputs)
        for group in self.optimizer.param_groups:
            group["capturable"] = False
