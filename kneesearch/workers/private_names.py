"""Every private name of Ray or torch that kneesearch uses. Each keeps a sweep off the network, and has a test."""

import importlib
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any


@contextmanager
def private_ray(memory: int, folder: str, address: str | None) -> Iterator[dict[str, Any]]:
    """For a Ray that is started in this block, with a token of its own in the environment.

    Yields keywords for `ray.init`. Without an address of this node, Ray listens on loopback only.
    """
    from ray._private import node, ray_constants
    from ray._raylet import AuthenticationTokenLoader

    before = node.Node.start_api_server, ray_constants.ENABLE_RAY_CLUSTER
    # Even with the dashboard and usage statistics off, Ray starts an API server whose only work is to ask three
    # cloud metadata addresses who hosts it. No setting prevents that.
    node.Node.start_api_server = lambda *arguments, **options: None
    # This binds Ray to loopback. Its variable is read as Ray is imported, which the caller may have done already.
    ray_constants.ENABLE_RAY_CLUSTER = address is not None
    # A process reads its token once. Without this, it would offer one Ray's token to the next.
    AuthenticationTokenLoader.instance().reset_cache()
    try:
        yield {"_memory": memory, "_temp_dir": folder, "_node_ip_address": address}
    finally:
        node.Node.start_api_server, ray_constants.ENABLE_RAY_CLUSTER = before
        AuthenticationTokenLoader.instance().reset_cache()


def rendezvous_on_own_address() -> None:
    """In a worker. torch's rendezvous listens on every interface, and has no password and no setting against that."""
    from torch.distributed import TCPStore

    def create_store(host: str, port: int, rank: int, size: int, timeout: timedelta, use_libuv: bool = True) -> Any:
        listener = socket.create_server((host, port)).detach() if rank == 0 else None
        return TCPStore(host, port, size, rank == 0, timeout, master_listen_fd=listener, use_libuv=use_libuv)

    rendezvous: Any = importlib.import_module("torch.distributed.rendezvous")
    rendezvous._create_c10d_store = create_store
