"""The queue between those who want jobs done and the workers. It runs as a Ray actor."""

import asyncio
from dataclasses import dataclass, field, replace

from kneesearch.training.jobs import Job, Outcome

ATTEMPTS = 3
TRAINING_SHARE = 0.97
"""Of a job. Scoring follows, and a progress bar should not be full before it."""


@dataclass
class Ticket:
    job: Job
    outcome: asyncio.Future[Outcome] = field(default_factory=asyncio.Future)
    attempts: int = 0


class Board:
    def __init__(self) -> None:
        self._waiting: asyncio.Queue[Ticket | None] = asyncio.Queue()
        self._taken: dict[int, Ticket] = {}
        self._held: dict[str, list[Job]] = {}
        self._epochs: dict[int, float] = {}
        self._met: set[int] = set()
        self._dead: set[int] = set()
        self._closed = False

    async def run(self, job: Job) -> Outcome:
        ticket = Ticket(job)
        self._waiting.put_nowait(ticket)
        return await ticket.outcome

    def hold(self, trial: str, jobs: list[Job]) -> None:
        """Keep a trial's jobs here, since Tune would copy and store them with each of its results."""
        self._held[trial] = jobs

    async def run_held(self, trial: str, until: int) -> list[Outcome]:
        return await asyncio.gather(*(self.run(replace(job, until=until)) for job in self._held[trial]))

    def drop(self, trial: str) -> None:
        del self._held[trial]

    async def exchange(self, worker: int, outcome: Outcome | None) -> Job | None:
        """A worker hands in its last outcome and waits for its next job. None tells it to stop."""
        if outcome is not None:
            self._taken.pop(worker).outcome.set_result(outcome)
            self._epochs.pop(worker, None)
        self._met.add(worker)
        ticket = await self._waiting.get()
        if ticket is None or self._closed or worker in self._dead:
            self._waiting.put_nowait(ticket)
            return None
        self._taken[worker] = ticket
        return ticket.job

    def lost(self, worker: int, cause: str) -> bool:
        """A worker died. Its job goes back into the queue, unless it is the job that kills workers.

        Returns whether the worker had got as far as asking for a job.
        """
        self._dead.add(worker)
        self._epochs.pop(worker, None)
        if ticket := self._taken.pop(worker, None):
            ticket.attempts += 1
            if ticket.attempts < ATTEMPTS:
                self._waiting.put_nowait(ticket)
            else:
                ticket.outcome.set_result(Outcome(error=f"its worker died {ATTEMPTS} times: {cause}"))
        return worker in self._met

    def report(self, worker: int, epochs: float) -> bool:
        """Returns whether the worker should go on."""
        if worker in self._taken:
            self._epochs[worker] = epochs
        return not self._closed

    def under_way(self) -> float:
        """How much the running jobs have done, in whole trainings."""
        shares = (done / self._taken[worker].job.settings.train.epochs for worker, done in self._epochs.items())
        return TRAINING_SHARE * sum(shares)

    def close(self) -> None:
        self._closed = True
        self._waiting.put_nowait(None)
