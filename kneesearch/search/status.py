"""How a sweep is doing, as its driver last wrote it down, and asking that driver to stop."""

import json
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from kneesearch.errors import InputError, SweepError
from kneesearch.storage.files import atomic
from kneesearch.storage.s3 import Bucket, Note, is_s3

FORMAT = 1
STATUS = "status.json"
STOP = "stop"
LOCK = ".lock"
SILENT_SECONDS = 60
"""A driver that has not written its status to S3 for this long counts as dead."""
SECONDS_TO_STOP = 180


@dataclass
class Status:
    name: str
    state: Literal["running", "finished", "stopped", "failed", "dead"] = "running"
    message: str = ""
    trials: int = 0
    trials_done: int = 0
    runs: int = 0
    runs_done: int = 0
    slots: int = 0
    seconds_left: float | None = None
    failures: dict[str, str] = field(default_factory=dict)
    """The cause, by trial or run."""
    store: dict[str, str | None] = field(default_factory=dict)
    """The `uri`, `experiment` and `sweep` under which it is in MLflow."""
    driver: str = ""
    """Stands for the machine and folder that it works in."""
    started: float = field(default_factory=time.time)
    format: int = FORMAT


def parse_status(content: bytes, silent: bool = False) -> Status:
    values = json.loads(content)
    if values["format"] > FORMAT:
        raise InputError("this sweep's status was written by a newer kneesearch. Upgrade.")
    status = Status(**values)
    return replace(status, state="dead") if silent and status.state == "running" else status


def status_of_note(note: Note) -> Status:
    return parse_status(note.content, note.age > SILENT_SECONDS)


def read_status(out: str) -> Status:
    if is_s3(out):
        if note := Bucket(out).read(STATUS):
            return status_of_note(note)
    elif (path := Path(out).expanduser() / STATUS).is_file():
        if (status := parse_status(path.read_bytes())).state != "running":
            return status
        try:
            with FileLock(path.with_name(LOCK), timeout=0):
                return parse_status(path.read_bytes(), silent=True)
        except Timeout:
            return status
    raise InputError(f"{out} is no sweep folder, or its sweep is still reading the data: it has no {STATUS}")


def stop_sweep(out: str) -> Status:
    """Ask the sweep's driver to stop, and wait until it has."""
    if (status := read_status(out)).state != "running":
        return status
    if is_s3(out):
        Bucket(out).replace(STOP, b"", None)
    else:
        with atomic(Path(out).expanduser() / STOP) as scratch:
            scratch.touch()
    deadline = time.monotonic() + SECONDS_TO_STOP
    while (status := read_status(out)).state == "running":
        if time.monotonic() > deadline:
            raise SweepError(f"the sweep in {out} was asked to stop, but is still running after {SECONDS_TO_STOP} s")
        time.sleep(0.5)
    return status
