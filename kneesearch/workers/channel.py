"""The actor through which each Tune trainable trades epochs with its own workers.

It decides nothing. It exists because `ray.train.report` passes one result every two seconds, in one direction,
and a new trainer for each trial would cost about 20 s.
"""

import asyncio
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ray

from kneesearch.storage.files import atomic

if TYPE_CHECKING:
    from kneesearch.training.jobs import Outcome
    from kneesearch.workers.requests import Request

CHUNK = 16 * 2**20
SECONDS_BETWEEN_CHECKS = 2


@dataclass
class Connection:
    """Between one trainable and one start of its trainer. In both queues, None says that it has ended."""

    requests: asyncio.Queue["Request | None"] = field(default_factory=asyncio.Queue)
    outcomes: asyncio.Queue["Outcome | None"] = field(default_factory=asyncio.Queue)
    is_open: bool = True
    watcher: asyncio.Task | None = None
    """Of its workers, once they have started."""
    trial: str = ""
    epochs: float = 0
    obstacle: str = ""
    """What its workers are waiting for."""


class Channel:
    def __init__(self) -> None:
        self._connections: dict[str, Connection] = defaultdict(Connection)
        self._closed = False

    async def run_epoch(self, slot: str, request: "Request") -> "Outcome | None":
        """For the trainable. None: its workers have ended."""
        connection = self._connections[slot]
        if self._closed or not connection.is_open:
            return None
        connection.trial = request.trial
        connection.requests.put_nowait(request)
        return await connection.outcomes.get()

    async def exchange(self, slot: str, outcome: "Outcome | None", idle_seconds: float) -> "Request | None":
        """For the workers: hand in an outcome, and wait for the next request. None tells them to end."""
        connection = self._connections[slot]
        if outcome:
            await self.hand_in(slot, outcome)
        if connection.is_open and not self._closed:
            with suppress(TimeoutError):
                async with asyncio.timeout(idle_seconds):
                    return await connection.requests.get()
        await self.end(slot)
        return None

    async def hand_in(self, slot: str, outcome: "Outcome") -> None:
        self._connections[slot].epochs = 0
        self._connections[slot].outcomes.put_nowait(outcome)

    async def join(self, slot: str, worker: Any, placement_group: Any) -> None:
        self._connections[slot].watcher = asyncio.create_task(self._watch(slot, worker, placement_group))

    async def _watch(self, slot: str, worker: Any, placement_group: Any) -> None:
        """Free a dead worker's resources. If its trainer was killed too, Ray Train does that only with a dashboard."""
        with suppress(ray.exceptions.RayError):
            while await worker.__ray_ready__.remote():
                await asyncio.sleep(SECONDS_BETWEEN_CHECKS)
        await self.end(slot)
        ray.util.remove_placement_group(placement_group)

    async def report(self, slot: str, epochs: float, obstacle: str = "") -> bool:
        """For the workers, during an epoch. Returns whether they should go on."""
        self._connections[slot].epochs, self._connections[slot].obstacle = epochs, obstacle
        return self._connections[slot].is_open

    async def end(self, slot: str) -> bool:
        """Returns whether the slot's workers had started."""
        connection = self._connections[slot]
        connection.is_open = False
        connection.requests.put_nowait(None)
        connection.outcomes.put_nowait(None)
        return connection.watcher is not None

    async def close(self) -> None:
        self._closed = True
        for slot in list(self._connections):
            await self.end(slot)

    async def is_closed(self) -> bool:
        return self._closed

    async def activity(self) -> tuple[dict[str, float], str]:
        """The last reported epochs of each trial whose workers are up, and what any of them is waiting for."""
        working = [each for each in self._connections.values() if each.is_open and each.watcher]
        return {each.trial: each.epochs for each in working}, max((each.obstacle for each in working), default="")

    async def read_chunk(self, path: Path, start: int) -> bytes | None:
        """For workers on other nodes, which share no disk with this one. None: there is no such file."""

        def read() -> bytes | None:
            with suppress(FileNotFoundError), path.open("rb") as file:
                file.seek(start)
                return file.read(CHUNK)
            return None

        return await asyncio.to_thread(read)

    async def write_file(self, path: Path, chunks: list[ray.ObjectRef]) -> None:
        def write() -> None:
            with atomic(path) as scratch, scratch.open("wb") as file:
                for chunk in chunks:
                    file.write(ray.get(chunk))

        await asyncio.to_thread(write)

    async def remove_file(self, path: Path) -> None:
        path.unlink(missing_ok=True)


def start_channel() -> Any:
    """On the caller's node. It ends with the caller's last handle."""
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    return ray.remote(Channel).options(num_cpus=0, label_selector=here, max_concurrency=10_000).remote()
