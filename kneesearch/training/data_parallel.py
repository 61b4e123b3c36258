"""The workers that train one model together, with DistributedDataParallel. Most train alone."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor, distributed, nn

SMALLEST_SHARE = 2
"""Batch normalisation cannot train on one image."""


@dataclass(frozen=True)
class DataParallel:
    """One worker's place among them. With a size above 1, it needs torch's default process group."""

    rank: int = 0
    size: int = 1

    @property
    def is_leader(self) -> bool:
        """Whether this is the worker that writes files and scores the test set."""
        return self.rank == 0

    def wrap(self, model: nn.Module) -> nn.Module:
        """The model, with its gradients averaged over the workers."""
        if self.size == 1:
            return model
        return nn.parallel.DistributedDataParallel(model, find_unused_parameters=True)

    def share(self, rows: range) -> range:
        """This worker's part of some rows, without padding. Rows too few to divide go to every worker."""
        if len(rows) < SMALLEST_SHARE * self.size:
            return rows
        return rows[self.rank * len(rows) // self.size : (self.rank + 1) * len(rows) // self.size]

    def gather(self, own: np.ndarray, rows: int) -> np.ndarray:
        """The results for so many rows, from each worker's results for its share of them."""
        if len(own) == rows:
            return own
        parts = [own] * self.size
        distributed.all_gather_object(parts, own)
        return np.concatenate(parts)

    def mean(self, values: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(values)
        return values / self.size

    def broadcast_buffers(self, model: nn.Module) -> None:
        """Give all the leader's running statistics. Until then, each has those of its own last batch."""
        for buffer in model.buffers() if self.size > 1 else ():
            distributed.broadcast(buffer, 0)

    def barrier(self) -> None:
        if self.size > 1:
            distributed.barrier()


SINGLE_WORKER = DataParallel()
