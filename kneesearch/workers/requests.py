"""What passes between a trainable and its workers. It loads without torch."""

from dataclasses import dataclass, field
from pathlib import Path

from kneesearch.planning.slots import Slots
from kneesearch.storage.base import FileTransfer
from kneesearch.training.jobs import Job
from kneesearch.training.task import Task


class WorkerLostError(RuntimeError):
    """A slot's workers ended in the middle of a training."""


class WorkerStartError(RuntimeError):
    """A slot's workers ended before they could take a request."""


class NoUsableGpuError(RuntimeError):
    """A worker has no GPU that it could train on, through no fault of its job."""


@dataclass(frozen=True)
class Request:
    """For the next epoch of a job."""

    trial: str
    job: Job
    task: Task
    weights_digest: str = ""
    """Of the local file that the model starts from, if there is one."""


@dataclass(frozen=True)
class WorkerSetup:
    slots: Slots
    idle_seconds: float
    folder: Path
    """On the driver's node, the folder that holds the folders of all jobs."""
    storage: FileTransfer | None
    """Where that folder's files are kept, if that is not the driver's disk."""
    drivers_node: str
    current_folder: Path
    import_path: list[str] = field(default_factory=list)
