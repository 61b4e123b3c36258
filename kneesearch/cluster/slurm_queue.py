"""A sweep's job in Slurm's queue, as `status` and `stop` see it from a login node."""

import json
import os
import shutil
import time
from dataclasses import asdict, dataclass, replace
from datetime import datetime

from kneesearch.errors import InputError
from kneesearch.records.status import STATUS, Status, read_status, stop_sweep
from kneesearch.storage.opening import open_storage
from kneesearch.workers.slurm_commands import slurm

FORMAT = 1
JOB = "slurm-job.json"
FIELDS = ("JobID", "State", "Reason", "StartTime", "EndTime", "PreemptTime", "Requeue", "BatchFlag", "Name")
WAITING = ("PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD")
REASONS = {
    "Priority": "other jobs are ahead of it",
    "Resources": "the nodes that it needs are busy",
    "BeginTime": "it may not start yet, as is usual for some minutes after it was queued again",
    "PartitionTimeLimit": "it asks for more time than its partition allows, so it will never start",
    "PartitionNodeLimit": "it asks for more nodes than its partition allows, so it will never start",
    "PartitionConfig": "it asks for more than its partition has, so it will never start",
}


@dataclass(frozen=True)
class Job:
    """As Slurm lists it. Times are in seconds since 1970, and None if Slurm has none."""

    id: str
    state: str
    reason: str
    start: int | None
    end: int | None
    is_preempted: bool
    may_requeue: bool
    name: str


@dataclass(frozen=True)
class JobNote:
    """What a sweep folder remembers of its job. Slurm uses an id again in time, so the name must match too."""

    id: str
    name: str
    user: int
    sweep: str
    log: str = ""
    format: int = FORMAT


def listed_jobs(*filters: str) -> list[Job]:
    fields = ",".join(f"{name}:|" for name in FIELDS)
    jobs = []
    for line in slurm("squeue", "--all", "--noheader", f"--Format={fields}", *filters).splitlines():
        number, state, reason, start, end, preempted, requeue, batch, name = line[:-1].split("|", len(FIELDS) - 1)
        times = [int(each) if each.isdigit() else None for each in (start, end)]
        jobs.append(Job(number, state, reason, times[0], times[1], preempted.isdigit(), requeue == batch == "1", name))
    return jobs


def write_note(out: str, job: str, name: str, sweep: str, log: str = "") -> None:
    storage = open_storage(out)
    storage.replace(JOB, json.dumps(asdict(JobNote(job, name, os.getuid(), sweep, log))).encode(), storage.read(JOB))


def read_note(out: str) -> JobNote | None:
    if not (stored := open_storage(out).read(JOB)):
        return None
    try:
        values = json.loads(stored.content)
        if values["format"] <= FORMAT:
            return JobNote(**values)
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{out}: its file {JOB} is damaged, or kneesearch did not write it. Move it away.") from None
    raise InputError(f"{out} was submitted by a newer kneesearch. Please upgrade.")


def active_job(note: JobNote | None) -> Job | None:
    """None if it has ended, or if this machine has no Slurm, as when the folder was copied to a laptop."""
    if not (note and shutil.which("squeue")):
        return None
    return next((job for job in listed_jobs(f"--user={note.user}") if (job.id, job.name) == (note.id, note.name)), None)


def written_status(out: str) -> Status | None:
    return read_status(out) if open_storage(out).has(STATUS) else None


def is_still_to_run(job: Job, status: Status | None) -> bool:
    """Whether the job waits, or has started but has not yet opened the sweep folder."""
    return job.state in WAITING or (job.state == "RUNNING" and (not status or status.started < (job.start or 0)))


def describe_wait(job: Job) -> str:
    if job.state not in WAITING:
        return f"Slurm job {job.id} is starting."
    reason = REASONS.get(job.reason, f"Slurm gives the reason '{job.reason}'")
    because = "" if job.reason == "None" else f", because {reason}"
    expected = f" Slurm expects it to start at {datetime.fromtimestamp(job.start):%Y-%m-%d %H:%M}." if job.start else ""
    return f"Slurm job {job.id} is waiting{because}.{expected}"


def status_with_job(out: str) -> Status:
    """The status that the sweep's driver wrote, or what its Slurm job is waiting for."""
    if not (note := read_note(out)):
        return read_status(out)
    status = written_status(out)
    if status and status.state == "running":
        return status
    if (job := active_job(note)) and is_still_to_run(job, status):
        return replace(status or Status(note.sweep), state="queued", message=describe_wait(job))
    log = f" Its log is {note.log}" if note.log else ""
    if not status:
        return Status(note.sweep, "failed", f"Slurm job {note.id} ended before the sweep began.{log}")
    return status


def stop_with_job(out: str) -> Status:
    """Stop the sweep, and take its job out of the queue if that would start it again."""
    if not (note := read_note(out)):
        return stop_sweep(out)
    status = stop_sweep(out) if written_status(out) else None
    if not ((job := active_job(note)) and is_still_to_run(job, status)):
        return status_with_job(out)
    slurm("scancel", job.id)
    while (job := active_job(note)) and job.state != "COMPLETING":
        time.sleep(1)
    return replace(status or Status(note.sweep), state="stopped", message=f"Slurm job {note.id} was cancelled.")
