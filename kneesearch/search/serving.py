"""What a Ray Train worker does: take job after job from the board. Only workers import this, and with it torch."""

import os
import socket
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import psutil
import ray
import ray.train
import torch
from ray.train.collective import broadcast_from_rank_zero

from kneesearch.errors import StorageError
from kneesearch.search.staging import Stage
from kneesearch.training.device import take_device
from kneesearch.training.execute import execute, failure
from kneesearch.training.jobs import Job, Outcome
from kneesearch.training.team import ALONE, Team

TEAM_TIMEOUT = timedelta(hours=1)


def form_team(device: torch.device) -> Team:
    """Set up the process group, on the node's own address. Ray's TorchTrainer would listen on every interface."""
    context = ray.train.get_context()
    team = Team(context.get_world_rank(), context.get_world_size())
    if team == ALONE:
        return team
    host = ray.util.get_node_ip_address()
    for interface, addresses in psutil.net_if_addrs().items():
        if host in (each.address for each in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
            os.environ.setdefault("NCCL_SOCKET_IFNAME", interface)
    listener = socket.create_server((host, 0)) if team.leads else None
    host, port = broadcast_from_rank_zero(listener and listener.getsockname())
    store = torch.distributed.TCPStore(
        host, port, team.size, team.leads, TEAM_TIMEOUT, master_listen_fd=listener.detach() if listener else None
    )
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    torch.distributed.init_process_group(backend, None, TEAM_TIMEOUT, team.size, team.rank, store)
    return team


class Server:
    def __init__(self, board: Any, slot: int, threads: int, gpu: bool, stage: Stage | None):
        self.board, self.slot, self.stage = board, slot, stage
        self.device = take_device(threads, gpu)
        self.team = form_team(self.device)
        self._reported = 0.0

    def _report(self, epochs: float) -> None:
        if self.team.leads and time.monotonic() - self._reported > 1:
            self._reported = time.monotonic()
            if not ray.get(self.board.report.remote(self.slot, epochs)):
                raise InterruptedError("the sweep was stopped")

    def _execute(self, job: Job, on_checkpoint: Callable[[], None] = lambda: None) -> Outcome:
        return execute(job, self.device, self._report, on_checkpoint, self.team)

    def _next(self, outcome: Outcome | None) -> Job | None:
        job = ray.get(self.board.exchange.remote(self.slot, outcome)) if self.team.leads else None
        return job if self.team == ALONE else broadcast_from_rank_zero(job)

    def serve(self) -> None:
        outcome = None
        while job := self._next(outcome):
            try:
                outcome = self.stage.run(job, self._execute, self.team.leads) if self.stage else self._execute(job)
            except StorageError as error:
                outcome = failure(error)
            if self.team != ALONE and outcome.error and not outcome.diverged:
                # The others may be waiting for this worker's gradients, so the whole slot is replaced. A lost
                # partner is no fault of the job, which then goes back into the queue.
                if not any(sign in outcome.error.lower() for sign in ("gloo", "nccl", "distbackend", "distnetwork")):
                    ray.get(self.board.hand_in.remote(self.slot, outcome))
                raise RuntimeError(outcome.error)
