"""The queue between those who want jobs done and the slots. It runs as a Ray actor."""

import asyncio
import time
from dataclasses import dataclass, field, replace

from kneesearch.training.jobs import Job, Outcome

ATTEMPTS = 3
TRAINING_SHARE = 0.97
"""Of a job. Scoring follows, and a progress bar should not be full before it."""


@dataclass
class Ticket:
    job: Job
    outcome: asyncio.Future[Outcome] = field(default_factory=asyncio.Future)
    epochs: float = 0
    attempts: int = 0
    """How many slots it has lost since it last finished an epoch."""


@dataclass(frozen=True)
class Load:
    jobs: int
    """Those waiting and those under way."""
    slots: int
    """Those that have started and not ended."""
    under_way: float
    """How much the running jobs have done, in whole trainings."""


class Board:
    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._waiting: asyncio.Queue[Ticket | None] = asyncio.Queue()
        self._taken: dict[int, Ticket] = {}
        self._held: dict[str, list[Job]] = {}
        self._serving: set[int] = set()
        self._dead: set[int] = set()
        self._posted = time.monotonic()
        self._closed = False

    async def run(self, job: Job) -> Outcome:
        ticket = Ticket(job)
        self._waiting.put_nowait(ticket)
        self._posted = time.monotonic()
        return await ticket.outcome

    def hold(self, trial: str, jobs: list[Job]) -> None:
        """Keep a trial's jobs here, since Tune would copy and store them with each of its results."""
        self._held[trial] = jobs

    async def run_held(self, trial: str, until: int) -> list[Outcome]:
        return await asyncio.gather(*(self.run(replace(job, until=until)) for job in self._held[trial]))

    def drop(self, trial: str) -> None:
        del self._held[trial]

    def hand_in(self, slot: int, outcome: Outcome | None) -> None:
        if outcome and (ticket := self._taken.pop(slot, None)) and not self._closed:
            ticket.outcome.set_result(outcome)

    async def exchange(self, slot: int, outcome: Outcome | None) -> Job | None:
        """A slot hands in its last outcome and waits for its next job. None tells it to end."""
        self.hand_in(slot, outcome)
        self._serving.add(slot)
        try:
            async with asyncio.timeout(self._idle_seconds):
                ticket = await self._waiting.get()
        except TimeoutError:
            return None
        if ticket is None or self._closed or slot in self._dead:
            self._waiting.put_nowait(ticket)
            return None
        self._taken[slot] = ticket
        return ticket.job

    def ended(self, slot: int, cause: str) -> bool:
        """A slot is gone. Any job that it had goes back into the queue, unless it is the job that kills slots.

        Returns whether the slot had got as far as asking for a job.
        """
        self._dead.add(slot)
        if ticket := self._taken.get(slot):
            ticket.attempts += 1
            if ticket.attempts < ATTEMPTS:
                self._waiting.put_nowait(self._taken.pop(slot))
            else:
                self.hand_in(slot, Outcome(error=f"its worker died {ATTEMPTS} times: {cause}"))
        served = slot in self._serving
        self._serving.discard(slot)
        return served

    def report(self, slot: int, epochs: float) -> bool:
        """Returns whether the slot should go on."""
        if ticket := self._taken.get(slot):
            ticket.attempts *= int(epochs) <= int(ticket.epochs)
            ticket.epochs = max(epochs, ticket.epochs)
        return not self._closed

    def load(self) -> Load:
        shares = (ticket.epochs / ticket.job.settings.train.epochs for ticket in self._taken.values())
        jobs = self._waiting.qsize() + len(self._taken)
        return Load(jobs, len(self._serving - self._dead), TRAINING_SHARE * sum(shares))

    def needs_slots(self) -> bool:
        """Whether a slot that waits for a node should go on waiting."""
        return not self._closed and (self._waiting.qsize() > 0 or time.monotonic() - self._posted < self._idle_seconds)

    def close(self) -> None:
        self._closed = True
        self._waiting.put_nowait(None)
