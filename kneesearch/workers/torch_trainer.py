"""Ray Train's TorchTrainer, with a process group that listens on its node's own address only."""

import os
from dataclasses import dataclass
from functools import partial
from typing import Any

import psutil
import ray
from ray.train.torch import TorchConfig, TorchTrainer

from kneesearch.planning.slots import Slots
from kneesearch.workers.private_names import rendezvous_on_own_address


def listen_on_own_address() -> None:
    """In each worker, before Ray Train sets up its process group."""
    rendezvous_on_own_address()
    host = ray.util.get_node_ip_address()
    for interface, addresses in psutil.net_if_addrs().items():
        if host in (each.address for each in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
            os.environ.setdefault("NCCL_SOCKET_IFNAME", interface)


class OwnAddressBackend(TorchConfig().backend_cls):  # type: ignore[misc]
    def on_start(self, worker_group: Any, backend_config: TorchConfig) -> None:
        worker_group.execute(listen_on_own_address)
        super().on_start(worker_group, backend_config)


@dataclass
class OwnAddressConfig(TorchConfig):
    @property
    def backend_cls(self) -> type:
        return OwnAddressBackend


def torch_trainer(slots: Slots) -> partial[TorchTrainer]:
    backend = "cpu:gloo,cuda:nccl" if slots.gpus and slots.workers > 1 else "gloo"
    return partial(TorchTrainer, torch_config=OwnAddressConfig(backend))
