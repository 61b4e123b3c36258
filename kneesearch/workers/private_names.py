"""Every private name of Ray or torch that kneesearch uses. Each keeps a sweep off the network, and has a test."""

import importlib
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from kneesearch.environment import environment


@contextmanager
def private_ray(variables: dict[str, str], memory: int, folder: str, address: str | None) -> Iterator[dict[str, Any]]:
    """For a Ray that is started in this block, with these environment variables, which give it a token of its own.

    Yields keywords for `ray.init`. Without an address of this node, Ray listens on loopback only.
    """
    from ray._private import node, ray_constants
    from ray._raylet import AuthenticationTokenLoader, Config

    def read_environment_again() -> None:
        """A process reads only once whether it needs a token, and which. It would offer one Ray's to the next."""
        Config.initialize("")
        AuthenticationTokenLoader.instance().reset_cache()

    before = node.Node.start_api_server, ray_constants.ENABLE_RAY_CLUSTER
    # Even with the dashboard and usage statistics off, Ray starts an API server whose only work is to ask three
    # cloud metadata addresses who hosts it. No setting prevents that.
    node.Node.start_api_server = lambda *arguments, **options: None
    # This binds Ray to loopback. Its variable is read as Ray is imported, which the caller may have done already.
    ray_constants.ENABLE_RAY_CLUSTER = address is not None
    try:
        with environment(variables):
            read_environment_again()
            yield {"_memory": memory, "_temp_dir": folder, "_node_ip_address": address}
    finally:
        node.Node.start_api_server, ray_constants.ENABLE_RAY_CLUSTER = before
        read_environment_again()


def rendezvous_on_own_address() -> None:
    """In a worker. torch's rendezvous listens on every interface, and has no password and no setting against that."""
    from torch.distributed import TCPStore

    def create_store(host: str, port: int, rank: int, size: int, timeout: timedelta, use_libuv: bool = True) -> Any:
        listener = socket.create_server((host, port)).detach() if rank == 0 else None
        return TCPStore(host, port, size, rank == 0, timeout, master_listen_fd=listener, use_libuv=use_libuv)

    rendezvous: Any = importlib.import_module("torch.distributed.rendezvous")
    rendezvous._create_c10d_store = create_store
