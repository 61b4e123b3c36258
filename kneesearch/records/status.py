"""How a sweep is doing, as its driver last wrote it down, and asking that driver to stop."""

import json
import time
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from kneesearch.errors import InputError, SweepError
from kneesearch.storage.opening import open_storage

if TYPE_CHECKING:
    from kneesearch.planning.workload import Workload

FORMAT = 2
STATUS = "status.json"
STOP = "stop"
SECONDS_TO_STOP = 180


@dataclass(frozen=True)
class RunningTraining:
    name: str
    epoch: int
    """The epochs that it has finished."""
    epochs: int
    metric: str
    score: float | None
    """On validation data, after its last epoch."""
    is_trained: bool = False
    """Its weights exist already, as those of a search's best trial do."""

    def __str__(self) -> str:
        if self.is_trained:
            return f"{self.name}: scoring the trained model"
        score = "" if self.score is None else f", validation {self.metric} {self.score:.3f}"
        return f"{self.name}: {self.epoch} of {self.epochs} epochs{score}"


@dataclass
class Status:
    name: str
    state: Literal["running", "finished", "stopped", "failed", "dead", "queued"] = "running"
    message: str = ""
    trials: int = 0
    trials_done: int = 0
    runs: int = 0
    runs_done: int = 0
    slots: int = 0
    seconds_left: float | None = None
    training: list[RunningTraining] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    """The cause, by trial or run."""
    store: dict[str, str | None] = field(default_factory=dict)
    """The `uri`, `experiment` and `sweep` under which it is in MLflow."""
    driver: str = ""
    """Stands for the machine and folder that it works in."""
    machine: str = ""
    """That machine's name."""
    epochs: int = 0
    """How many this driver has seen finish."""
    started: float = field(default_factory=time.time)
    format: int = FORMAT

    def count(self, work: "Workload") -> None:
        self.trials, self.trials_done, self.runs, self.runs_done = (
            work.trials,
            work.trials_done,
            work.runs,
            work.runs_done,
        )


def parse_status(content: bytes) -> Status:
    """A status that a crash has torn says no more than that its driver is gone."""
    try:
        values = json.loads(content)
    except ValueError:
        return Status("The sweep", "dead")
    if values["format"] > FORMAT:
        raise InputError(
            "this sweep's status was written by a newer version of kneesearch. Upgrade kneesearch to read it."
        )
    return Status(**values | {"training": [RunningTraining(**each) for each in values.get("training", [])]})


def read_status(out: str) -> Status:
    storage = open_storage(out)
    if (stored := storage.read(STATUS)) is None:
        raise InputError(f"{out} is not a sweep folder: it has no {STATUS}")
    if (status := parse_status(stored.content)).state != "running" or storage.driver_is_alive(stored, status.machine):
        return status
    status = parse_status((storage.read(STATUS) or stored).content)  # It may have ended just now.
    return replace(status, state="dead", message="", training=[]) if status.state == "running" else status


def stop_sweep(out: str) -> Status:
    """Ask the sweep's driver to stop, and wait until it has."""
    if (status := read_status(out)).state != "running":
        return status
    open_storage(out).replace(STOP, b"", None)
    deadline = time.monotonic() + SECONDS_TO_STOP
    while (status := read_status(out)).state == "running":
        if time.monotonic() > deadline:
            raise SweepError(f"the sweep in {out} was asked to stop, but is still running after {SECONDS_TO_STOP} s")
        time.sleep(0.5)
    return status
