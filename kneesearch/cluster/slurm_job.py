"""Inside a Slurm job: stopping the sweep before the time is up, and queueing the job again.

It asks Slurm for the job's end, so a user's own script needs no `--signal` and no trap.
"""

import math
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from kneesearch.cluster.slurm_queue import Job, listed_jobs, read_note, write_note, written_status
from kneesearch.errors import InputError, SweepError, SweepStoppedError
from kneesearch.machine import slurm_job, slurm_nodes
from kneesearch.records.status import STOP
from kneesearch.storage.base import SILENT_SECONDS
from kneesearch.storage.opening import open_storage
from kneesearch.workers.slurm_commands import slurm

SECONDS_BETWEEN_QUESTIONS = 30
SECONDS_TO_STOP = 120
"""The sweep stops this long before the limit, or a quarter of the limit before it if that is less."""
ONE_NODE_ONLY = (
    "This sweep uses only one of its job's nodes, because it was started by srun or submitted from within another job. "
    "To use them all, submit your script from the login node, without srun in front of kneesearch."
)


def seconds_to_stop(job: Job) -> float:
    """Until the sweep has to stop. A pre-empted job that is given a grace time stops at once."""
    if job.is_preempted:
        return 0
    if not (job.start and job.end):
        return math.inf
    return job.end - min(SECONDS_TO_STOP, (job.end - job.start) / 4) - time.time()


def was_taken_away(job: Job) -> bool:
    """Whether Slurm is ending the job by its own rules. One that its user has cancelled must stay cancelled."""
    return job.is_preempted or job.reason == "TimeLimit"


class JobWatch:
    def __init__(self, job_id: str, out: str, sweep: str):
        self.id, self.out, self.sweep = job_id, out, sweep
        self.interrupted: Job | None = None
        """The job as Slurm listed it when the sweep had to stop for it."""
        self._verdict = ""
        self._began = time.time()
        self._ending = threading.Event()

    def ask(self) -> Job | None:
        """None if Slurm does not answer just now."""
        with suppress(SweepError):
            return next((job for job in listed_jobs(f"--jobs={self.id}", "--states=all") if job.id == self.id), None)
        return None

    def has_advanced(self) -> bool:
        status = written_status(self.out)
        return status is not None and status.started >= self._began and status.epochs > 0

    def leave_note(self, job: Job) -> None:
        """So that `status` and `stop` find a user's own job too, when it waits in the queue again."""
        with suppress(InputError, SweepError):
            if self.has_advanced() and not ((note := read_note(self.out)) and note.id == job.id):
                write_note(self.out, job.id, job.name, self.sweep)

    def end(self) -> None:
        self._ending.set()

    def watch(self) -> None:
        while True:
            if job := self.ask():
                self.leave_note(job)
            left = seconds_to_stop(job) if job and job.state == "RUNNING" else math.inf
            if left <= 0 and not self._ending.is_set():
                self.interrupted = job
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
                return
            if self._ending.wait(min(left, SECONDS_BETWEEN_QUESTIONS)):
                return

    def on_sigterm(self, number: int, frame: object) -> None:
        """Slurm kills the job some seconds after this signal, so it is queued again first and tidied up second."""
        if not self._verdict:
            job = self.ask()
            self.interrupted = job if job and was_taken_away(job) else None
            if self.interrupted:
                self.requeue(self.interrupted)
        signal.raise_signal(signal.SIGINT)

    def requeue(self, job: Job) -> str:
        """Once, and only if that is of use. Returns what was done, for the user."""
        if not self._verdict:
            why = "The job was pre-empted." if job.is_preempted else "The job has reached its time limit."
            self._verdict = why
            self._verdict += f" {self._requeue(job)}"
        return self._verdict

    def _requeue(self, job: Job) -> str:
        by_hand = "Submit the same command again to go on."
        if open_storage(self.out).has(STOP):
            return f"It was also asked to stop. {by_hand}"
        if not job.may_requeue:
            return f"It cannot be queued again, because it has --no-requeue or is interactive. {by_hand}"
        if not (self.has_advanced() or job.is_preempted):
            return "It finished no epoch in that time, so it is not queued again. Submit it with a longer --time."
        self.leave_note(job)
        try:
            slurm("scontrol", "requeue", job.id)
        except SweepError as error:
            if job.is_preempted:  # Slurm also refuses if it has queued the job again itself.
                return "Slurm may have queued it again itself. If `kneesearch status` does not say so, submit it again."
            return f"{error}\n{by_hand}"
        return "It is queued again, and will go on from the last finished epoch."


def wait_for_last_driver(out: str) -> None:
    """One that was killed on another node still counts as running for a minute."""
    deadline = time.monotonic() + SILENT_SECONDS + 5
    while (status := written_status(out)) and status.state == "running" and time.monotonic() < deadline:
        time.sleep(2)


@contextmanager
def within_job(out: str, sweep: str) -> Iterator[None]:
    """Run a sweep in this block, on the main thread. Outside a Slurm job, this does nothing."""
    if not (job_id := slurm_job()):
        yield
        return
    if int(os.environ["SLURM_JOB_NUM_NODES"]) > slurm_nodes():
        print(ONE_NODE_ONLY, file=sys.stderr, flush=True)
    if "SLURM_RESTART_COUNT" in os.environ:
        wait_for_last_driver(out)
    watch = JobWatch(job_id, out, sweep)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell ignores it for a command in the background.
    signal.signal(signal.SIGTERM, watch.on_sigterm)
    threading.Thread(target=watch.watch, daemon=True).start()
    try:
        yield
    except KeyboardInterrupt:
        if not watch.interrupted:
            raise
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Slurm sends one to a job that is queued again.
        raise SweepStoppedError(watch.requeue(watch.interrupted)) from None
    finally:
        watch.end()
